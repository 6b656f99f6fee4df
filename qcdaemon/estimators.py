"""scikit-learn estimators over the same numerical core as the calibrations."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, RegressorMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from qcdaemon.calibration.pipeline import Method, Pipeline, Training, fit_pipeline
from qcdaemon.chemometrics.preprocessing import snv
from qcdaemon.records.spectra import Array


class SNV(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Centre each row, and divide it by its standard deviation. This discards a solution's strength."""

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        validate_data(self, X, ensure_min_features=2)
        return self

    def transform(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return snv(validate_data(self, X, dtype=np.float64, reset=False))[0]


class PLSLSSVMRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """NIPALS PLS on centred, unscaled X; its standardised scores feed an RBF LS-SVM with a bias term.

    The kernel's width along score k is `sigma` × k^`taper`. A larger `gamma` fits more closely. There are no guards
    here: far from its training data, this model falls back to a constant.
    """

    def __init__(self, n_components: int = 3, sigma: float = 8.0, gamma: float = 1e4, taper: float = 0.0) -> None:
        self.n_components = n_components
        self.sigma = sigma
        self.gamma = gamma
        self.taper = taper

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not (
            isinstance(self.n_components, Integral) and self.n_components >= 1 and self.sigma > 0 and self.gamma > 0
        ):
            raise ValueError(f"n_components must be a whole number from 1, and sigma and gamma above 0; got {self}.")
        x, known = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        self.n_components_ = min(int(self.n_components), len(x) - 1, x.shape[1])
        method = Method(
            model="pls-lssvm", components=self.n_components_, sigma=self.sigma, gamma=self.gamma, taper=self.taper
        )
        data = Training(np.arange(x.shape[1], dtype=float), x, known.astype(float)[:, None], np.arange(len(x)))
        self.pipeline_: Pipeline = fit_pipeline(method, data)
        return self

    def predict(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self.pipeline_.trace(validate_data(self, X, dtype=np.float64, reset=False)).value
