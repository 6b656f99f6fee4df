"""Each preprocessing step, model and selector: against a peer or a planted answer, and from a recipe to `predict`."""

import csv

import numpy as np
import pytest
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from qcdaemon.calibration.folds import Folds, Prepared
from qcdaemon.calibration.pipeline import Method, Training, fit_pipeline
from qcdaemon.calibration.qcal import load_calibration
from qcdaemon.chemometrics.models import MODELS
from qcdaemon.chemometrics.preprocessing import fit_preprocessor
from qcdaemon.chemometrics.selection import SELECTORS
from qcdaemon.chemometrics.splitting import k_folds
from tests.site import command, records

STEPWISE = ("forward", "backward", "stepwise")
AXIS = np.arange(1000.0, 1060)
PURE = np.exp(-(((AXIS - np.array([[1015], [1024], [1040]])) / 6) ** 2))


def mixtures(count, seed=0, noise=0.002):
    rng = np.random.default_rng(seed)
    known = rng.uniform(1, 2, (count, 3))
    return Training(AXIS, known @ PURE + rng.normal(0, noise, (count, len(AXIS))), known, np.arange(count))


def preprocessed(x, *steps, regions=()):
    return fit_preprocessor(AXIS, x, regions, steps).apply(x)[0]


def predictions(data, new, **settings):
    return fit_pipeline(Method(**settings), data).trace(new).value


@pytest.mark.parametrize(("name", "order"), [("smooth", 0), ("derivative1", 1), ("derivative2", 2)])
def test_savitzky_golay_equals_scipys_and_does_not_bridge_a_gap(name, order):
    x = mixtures(4).raw
    expected = np.hstack([savgol_filter(part, 9, 2, order) for part in (x[:, :21], x[:, 30:])])
    assert np.allclose(preprocessed(x, f"{name}:9", regions=[(1000, 1020), (1030, 1059)]), expected)


def test_msc_and_detrend_remove_what_was_planted():
    shape, slopes = PURE.sum(axis=0), np.array([[0.5], [1], [1.5]])
    assert np.allclose(preprocessed(slopes * shape + [[1], [-1], [0]], "msc"), shape)
    assert np.allclose(
        preprocessed(shape + slopes * (AXIS - 1010) ** 2, "detrend"),
        shape - np.polynomial.Polynomial.fit(AXIS, shape, 2)(AXIS),
    )


def test_pcr_pls2_and_mlr_equal_scikit_learns():
    data, new = mixtures(40, noise=0.05), mixtures(9, seed=1).raw
    pcr = make_pipeline(PCA(4), LinearRegression()).fit(data.raw, data.y)
    assert np.allclose(predictions(data, new, model="pcr", components=4), pcr.predict(new))
    pls2 = PLSRegression(2, scale=False, tol=1e-20, max_iter=10_000).fit(data.raw, data.known)
    assert np.allclose(predictions(data, new, model="pls2", components=2), pls2.predict(new)[:, 0])
    points = SELECTORS["forward"](data.raw, data.y)[:3]
    mlr = LinearRegression().fit(data.raw[:, points], data.y)
    assert np.allclose(
        predictions(data, new, model="mlr", selector="forward", components=3), mlr.predict(new[:, points])
    )


def test_classical_least_squares_needs_every_constituent_and_its_augmented_form_does_not():
    data, new = mixtures(30, noise=0), mixtures(9, seed=1, noise=0)
    assert np.allclose(predictions(data, new.raw, model="cls"), new.y)
    partly = Training(AXIS, data.raw, data.known[:, :1], data.groups)
    assert not np.allclose(predictions(partly, new.raw, model="cls"), new.y, atol=0.05)
    assert np.allclose(predictions(partly, new.raw, model="acls", components=3), new.y)


@pytest.mark.parametrize("name", sorted(SELECTORS.keys() - {"variance", "correlation"}))
def test_a_selector_finds_planted_points_among_noise_and_repeats_itself(name):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(120, 60))
    y = x[:, 10] + x[:, 11] - x[:, 40] + rng.normal(0, 0.1, 120)
    points = SELECTORS[name](x, y)
    assert {10, 11, 40} <= set(points) and len(points) <= 20
    assert np.array_equal(points, SELECTORS[name](x, y))


def test_stepwise_drops_a_point_that_later_ones_make_needless():
    rng = np.random.default_rng(0)
    a, b, noise, other = rng.normal(size=(4, 200))
    x, y = np.column_stack([a, b, a + b + 0.5 * noise]), a + b + 0.01 * other
    assert set(SELECTORS["forward"](x, y)) == {0, 1, 2}
    assert set(SELECTORS["stepwise"](x, y)) == set(SELECTORS["backward"](x, y)) == {0, 1}


def test_the_filters():
    rng = np.random.default_rng(0)
    y, other, noise = rng.normal(size=(3, 100))
    x = np.column_stack([y + 0.05 * noise, 3 * y, 2 * other, 0.1 * noise])
    assert list(SELECTORS["variance"](x, y)) == [1, 2] and set(SELECTORS["correlation"](x, y)) == {1, 2, 3}


@pytest.mark.parametrize(
    "settings",
    [
        {"steps": ("msc",)},
        {"selector": "uve"},
        {"selector": "forward", "model": "mlr"},
        {"model": "pcr"},
        {"model": "pls2"},
        {"model": "acls"},
    ],
)
def test_all_that_is_learnt_is_learnt_inside_the_fold(settings):
    data, method = mixtures(30, noise=0.05), Method(components=3, **settings)
    train = k_folds(data.groups, data.y, 3)
    for rows, found in zip(train, Folds(Prepared(data, method), method, train).predict_with(), strict=True):
        assert np.allclose(found, fit_pipeline(method, data.take(rows)).trace(data.raw).value)


@pytest.fixture
def tables(tmp_path):
    data = mixtures(30)
    with (
        (tmp_path / "spectra.csv").open("w", newline="") as spectra,
        (tmp_path / "known.csv").open("w", newline="") as known,
    ):
        csv.writer(spectra).writerows([["sample_id", *AXIS], *([n, *row] for n, row in enumerate(data.raw))])
        csv.writer(known).writerows(
            [["sample_id", "value", "b", "c"], *([n, *row] for n, row in enumerate(data.known))]
        )
    return tmp_path


def calibrate(folder, recipe, out="a.qcal", run=records, **options):
    return run(
        "calibrate",
        folder / "spectra.csv",
        folder / "known.csv",
        "--unit",
        "g/L",
        "--out",
        folder / out,
        "--recipe",
        recipe,
        **options,
    )


@pytest.mark.parametrize(
    "pipeline",
    [
        *(f'model = "{model}"\npreprocessing = []' for model in MODELS if model != "mlr"),
        *(f'model = "mlr"\nselection = "{name}"\npreprocessing = []' for name in STEPWISE),
        *(f'model = "pls"\nselection = "{name}"\npreprocessing = []' for name in SELECTORS if name not in STEPWISE),
        'model = "pls"\npreprocessing = ["smooth:5", "msc"]\nscale = "restore"',
        'model = "pls"\npreprocessing = ["detrend", "derivative1:7"]\nregions = [[1000, 1025], [1030, 1059]]',
    ],
    ids=lambda pipeline: "-".join(pipeline.split('"')[1::2]),
)
def test_from_a_recipe_through_calibrate_to_predict(tables, pipeline):
    (tables / "r.toml").write_text(
        f'constituents = ["b", "c"]\n[[pipeline]]\nresponse = "linear"\ncomponents = [2, 3, 4]\n{pipeline}'
    )
    (built,) = calibrate(tables, tables / "r.toml")
    values = [line["value"] for line in records("predict", tables / "a.qcal", tables / "spectra.csv")]
    assert built["gates"]["permutation"] and np.allclose(values, mixtures(30).y, atol=0.03)


def test_auto_ranks_and_its_winner_rebuilds_the_same_model(tables):
    assert "Rank" in calibrate(tables, "auto", run=command).stdout
    calibrate(tables, tables / "a.recipe.toml", "b.qcal")
    first, second = (load_calibration(tables / name).predictor for name in ("a.qcal", "b.qcal"))
    assert len(first.pipelines) == 10 and [p.method for p in first.pipelines] == [p.method for p in second.pipelines]


def test_auto_reports_no_skill_where_there_is_no_signal(tables):
    rows = zip(range(30), np.random.default_rng(5).uniform(1, 2, 30), strict=True)
    (tables / "known.csv").write_text("sample_id,value\n" + "\n".join(f"{n},{value}" for n, value in rows))
    (built,) = calibrate(tables, "auto")
    while_choosing = load_calibration(tables / "a.qcal").validation.ranking[0][1]
    assert built["q2"] < 0.1 and not built["gates"]["permutation"] and while_choosing < built["rmsecv"]


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ('[[pipeline]]\nmodel = "svm"', "not one of pls-lssvm"),
        ('[[pipeline]]\npreprocessing = ["smooth:4"]', "odd window"),
        ('[[pipeline]]\nmodel = "mlr"', "needs a `selection`"),
        ("[[pipeline]]\nregions = [[1500, 900]]", "the spectra run from 1000 to 1059"),
        ('constituents = ["fat"]\n[[pipeline]]', "fat"),
    ],
)
def test_a_wrong_recipe_is_named(tables, recipe, words):
    (tables / "r.toml").write_text(recipe)
    assert words in calibrate(tables, tables / "r.toml", run=command, code=1).stderr


def test_the_report_names_a_wrong_reference_and_keeps_it(tables, page):
    lines = (tables / "known.csv").read_text().splitlines()
    lines[8] = f"7,{mixtures(30).y[7] + 0.1},1,1"
    (tables / "known.csv").write_text("\n".join(lines))
    (tables / "r.toml").write_text('[[pipeline]]\nmodel = "pls"\npreprocessing = []')
    calibrate(tables, tables / "r.toml")
    page.goto((tables / "a.html").as_uri())
    assert page.locator("h2:text('Suspect') + p + div td").first.inner_text() == "7"
    assert page.locator("svg").count() == 9 and len(load_calibration(tables / "a.qcal").library.standards) == 30
