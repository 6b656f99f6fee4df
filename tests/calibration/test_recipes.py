"""Each preprocessing step, model and selector, from a recipe to `predict`."""

import csv

import numpy as np
import pytest

from qcdaemon.calibration import protocol
from qcdaemon.calibration.qcal import load_calibration
from qcdaemon.chemometrics.models import MODELS
from qcdaemon.chemometrics.selection import SELECTORS
from tests.support.mixtures import AXIS, mixtures
from tests.support.site import command, records

STEPWISE = ("forward", "backward", "stepwise")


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
def test_from_a_recipe_through_calibrate_to_predict(tables, pipeline, monkeypatch):
    monkeypatch.setattr(protocol, "PERMUTATIONS", 4)  # each repeats the selection in every fold
    monkeypatch.setattr(protocol, "LEAVE_ONE_OUT_PERMUTATIONS", 1)
    (tables / "r.toml").write_text(
        f'constituents = ["b", "c"]\n[[pipeline]]\nresponse = "linear"\ncomponents = [2, 3, 4]\n{pipeline}'
    )
    (built,) = calibrate(tables, tables / "r.toml")
    values = [line["value"] for line in records("predict", tables / "a.qcal", tables / "spectra.csv")]
    assert built["permutation_p"] == 1 / 5 and np.allclose(values, mixtures(30).y, atol=0.03)


def test_auto_ranks_and_its_winner_rebuilds_the_same_model(tables):
    assert "Rank" in calibrate(tables, "auto", run=command).stdout
    calibrate(tables, tables / "a.recipe.toml", "b.qcal")
    first, second = (load_calibration(tables / name) for name in ("a.qcal", "b.qcal"))
    methods = [pipeline.method for pipeline in first.predictor.pipelines]
    assert len(methods) > 1 and methods == [pipeline.method for pipeline in second.predictor.pipelines]
    assert [text for text, _ in first.validation.ranking[: len(methods)]] == list(map(str, methods))


def test_a_poor_recipe_is_told_of_a_better_one_that_works_as_printed(tables):
    (tables / "r.toml").write_text('[[pipeline]]\nmodel = "pls"\nscale = "drop"')
    printed = calibrate(tables, tables / "r.toml", run=command).stdout
    assert "a recipe of your own" in printed and "a recipe of your own" in (tables / "a.html").read_text("utf-8")
    (tables / "plain.toml").write_text(printed.partition("this one line: ")[2].splitlines()[0])
    (better,) = calibrate(tables, tables / "plain.toml", "b.qcal")
    assert better["rmsecv"] < load_calibration(tables / "a.qcal").validation.cross_validation.rmse / 2
    assert better["advice"] == ""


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
