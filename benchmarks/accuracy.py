"""`auto` against tuned PLS on the public sets: python -m benchmarks.accuracy [SET...]

Both are judged on the same five grouped folds over all of a set's rows, and make every choice inside each fold. Tuned
PLS is scikit-learn's, with the best of `auto`'s nine preprocessings and up to 20 components, by ten grouped folds.
Where a set has published test rows, a whole calibration on its training rows then shows how U and the guards hold.
"""

import sys
from statistics import geometric_mean

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from qcdaemon.calibration.building import build, one_thread
from qcdaemon.calibration.fitting import OUTER_FOLDS, nested_predictions
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.pipeline import Training
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.calibration.search import preprocessings
from qcdaemon.chemometrics.preprocessing import fit_preprocessor
from qcdaemon.chemometrics.splitting import k_folds
from qcdaemon.records.calibrations import Standard
from tests.support import sets

SETS = {
    "soil_iron": ("soil_iron", None),
    "tablets_1": ("tablets", "spectra_1.csv"),
    "tablets_2": ("tablets", "spectra_2.csv"),
    "tecator": ("tecator", None),
    "corn_m5": ("corn", "spectra_m5.csv"),
    "corn_mp5": ("corn", "spectra_mp5.csv"),
    "corn_mp6": ("corn", "spectra_mp6.csv"),
    "gasoline": ("gasoline", None),
    "octane": ("octane", None),
    "fermentation": ("fermentation", None),
}
OTHER_MATRIX = {"octane": {"outlier"}, "fermentation": {"test", "dead"}}  # splits that the guards must flag
NOISE_BELOW = {"fermentation": 950}  # no analyst would give these points to PLS
MOST_COMPONENTS = 20


def all_rows(name, file):
    rows = [row for row in sets.reference(sets.DATA, name).values() if row["split"] not in OTHER_MATRIX.get(name, ())]
    standards = [Standard(row["sample_id"], float(row["value"]), row["group"], "train") for row in rows]
    data = gather(sets.spectra(sets.DATA, name, file), standards).training()
    kept = data.axis >= NOISE_BELOW.get(name, 0)
    return Training(data.axis[kept], data.raw[:, kept], data.known, data.groups)


def pls_predictions(x, y, new, most):
    """(rows of `new`, most): column k is from k + 1 components."""
    pls = PLSRegression(most, scale=False).fit(x, y)
    return np.cumsum(pls.transform(new) * pls.y_loadings_[0], axis=1) + y.mean()


def tuned_pls(data, new):
    folds = k_folds(data.groups, data.y, 10)
    most = min(MOST_COMPONENTS, folds.sum(axis=1).min() - 2)
    options = []
    for steps in preprocessings(len(data.axis)):
        preprocessor = fit_preprocessor(data.axis, data.raw, (), steps)
        x = preprocessor.apply(data.raw)[0]
        press = np.zeros(most)
        for train in folds:
            errors = pls_predictions(x[train], data.y[train], x[~train], most) - data.y[~train, None]
            press += np.sum(errors**2, axis=0)
        predicted = pls_predictions(x, data.y, preprocessor.apply(new)[0], press.argmin() + 1)[:, -1]
        options.append((press.min(), predicted))
    return min(options, key=lambda option: option[0])[1]


def errors_of_both(data):
    by_pls = np.empty(len(data.y))
    for train in k_folds(data.groups, data.y, OUTER_FOLDS):
        by_pls[~train] = tuned_pls(data.take(train), data.raw[~train])
    by_auto = nested_predictions(load_recipe("auto"), data)
    return [np.sqrt(np.mean((predicted - data.y) ** 2)) for predicted in (by_auto, by_pls)]


def on_published_split(name):
    found = build(sets.library(sets.DATA, name), load_recipe("auto"), "unit").validation
    tests = [estimate for estimate in found.estimates if estimate.standard.split == "test"]
    covered = sum(abs(e.value - e.standard.value) <= found.uncertainty.at(e.value) for e in tests) / len(tests)
    flagged = sum(bool(estimate.flags) for estimate in tests)
    return f"RMSEP {found.test.rmse:#.3g}; U covers {covered:.0%}; flagged {flagged}/{len(tests)}"


def main(labels):
    ratios = []
    for label in labels:
        data = all_rows(*SETS[label])
        with one_thread():
            auto, pls = errors_of_both(data)
        ratios.append(auto / pls)
        print(f"{label:12} {len(data.y)} spectra: auto {auto:#.3g}, PLS {pls:#.3g}, ratio {auto / pls:.3f}", flush=True)
    print(f"geometric mean of the ratios {geometric_mean(ratios):.3f}; the worst {max(ratios):.3f}")
    for name in dict.fromkeys(SETS[label][0] for label in labels):
        print(f"{name:12} published split: {on_published_split(name)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or SETS)
