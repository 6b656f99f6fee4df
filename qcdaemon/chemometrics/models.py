"""The models. Each projects a spectrum onto a few scores, from which a line or an LS-SVM predicts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from qcdaemon.chemometrics.algebra import principal_axes
from qcdaemon.chemometrics.heads import BentLineHead, ClassicalHead, Head, KernelHead, LineHead
from qcdaemon.chemometrics.pls import fit_pls
from qcdaemon.records.spectra import Array


@dataclass(frozen=True)
class Model:
    title: str
    # From centred spectra (n, p), responses (n, m) with the analyte first, and a count: the rotations (p, a).
    project: Callable[[Array, Array, int], Array]
    head: Head
    constituents: bool = False  # it uses the further responses
    fixed_components: int | None = None  # for a model that has no number to choose

    @property
    def has_kernel(self) -> bool:
        return isinstance(self.head, KernelHead | BentLineHead)

    @property
    def has_line_and_kernel(self) -> bool:
        return isinstance(self.head, BentLineHead)

    @property
    def is_classical(self) -> bool:
        return isinstance(self.head, ClassicalHead)

    def component_counts(self, wanted: Iterable[int]) -> list[int]:
        """The numbers of components to try, rising."""
        if self.fixed_components is not None:
            return [self.fixed_components]
        return sorted(set(wanted))


def latent_variables(x: Array, y: Array, count: int) -> Array:
    return fit_pls(x, y, count).rotations


def principal_components(x: Array, y: Array, count: int) -> Array:
    return principal_axes(x, count)


def first_points(x: Array, y: Array, count: int) -> Array:
    """Inverse least squares regresses on the selected points themselves, which come most useful first."""
    return np.eye(x.shape[1], count)


def pure_spectra(x: Array, y: Array, count: int) -> Array:
    """Classical least squares: estimate K in X = CK, then unmix each spectrum into those pure spectra.

    A count above 1 adds count - 1 principal components of the residuals to K, to stand for constituents
    that nobody measured: the augmented form.
    """
    known = y - y.mean(axis=0)
    pure = np.linalg.lstsq(known, x, rcond=None)[0]
    if count > 1:
        pure = np.vstack([pure, principal_axes(x - known @ pure, count - 1).T * np.linalg.norm(pure[0])])
    return np.linalg.pinv(pure)


MODELS = {
    "pls-lssvm": Model("PLS-LS-SVM", latent_variables, KernelHead()),
    "pls-line-lssvm": Model("PLS-LS-SVM with a line", latent_variables, BentLineHead()),
    "pls": Model("PLS", latent_variables, LineHead()),
    "pls2": Model("PLS2", latent_variables, LineHead(), constituents=True),
    "pcr": Model("PCR", principal_components, LineHead()),
    "mlr": Model("inverse least squares", first_points, LineHead()),
    "cls": Model("classical least squares", pure_spectra, ClassicalHead(), constituents=True, fixed_components=1),
    "acls": Model("augmented classical least squares", pure_spectra, ClassicalHead(), constituents=True),
}
