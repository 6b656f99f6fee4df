import csv
import shutil
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy import stats

from qcdaemon.calibration.building import build
from qcdaemon.calibration.changes import Change
from qcdaemon.calibration.independence import require_independent
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import Choices, Recipe
from qcdaemon.demo.method_validation import write_study
from qcdaemon.demo.simulator import Simulator
from qcdaemon.demo.story import write_spectra
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.errors import Refusal
from tests.support import sets
from tests.support.site import command, records


class Study:
    def __init__(self, folder, qcal, gains=(1, 1), simulator=None):
        self.simulator = simulator or Simulator(7, start=datetime(2026, 2, 1, 8, tzinfo=UTC))
        self.spectra, self.table, self.report = folder / "spectra", folder / "reference.csv", folder / "r.html"
        write_study(folder, self.simulator, gains)
        (folder / "a.qcal").write_bytes(qcal)
        self.arguments = ("validate", folder / "a.qcal", self.spectra, self.table, "--out", self.report)
        with self.table.open() as file:
            self.rows = list(csv.DictReader(file))

    def write(self, rows):
        with self.table.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def run(self, *options):
        (result,) = records(*self.arguments, *options)
        return result

    def refusal(self, *options):
        return command(*self.arguments, *options, code=1).stderr


@pytest.fixture
def study(tmp_path, qcal):
    return Study(tmp_path, qcal)


def unmet(result):
    assert not result["passed"]
    findings = [finding for product in result["products"] for finding in product["findings"]]
    return {f["name"]: f["found"] for f in findings if f["status"] not in ("met", "reported")}


def test_a_good_method_passes_with_the_figures_that_scipy_gives(study):
    result = study.run()
    assert result["passed"] is True
    assert 0 < result["repeatability_percent"] <= result["intermediate_precision_percent"] < 1.5
    predicted = records("predict", study.arguments[1], study.spectra)
    found = np.array([line["value"] for line in predicted]).reshape(-1, 3).mean(axis=1)
    known = np.array([float(row["value"]) for row in study.rows])
    assert result["recovery_percent"] == pytest.approx(np.mean(100 * found / known))
    (product,) = result["products"]
    lowest = (100 * found / known)[::3]
    half = stats.t.ppf(0.975, 3) * stats.sem(lowest)
    assert product["levels"][0]["recovery"] == pytest.approx({"value": lowest.mean(), "half": half})
    line, t = stats.linregress(known, found), stats.t.ppf(0.975, 10)
    assert product["linearity"]["slope"] == pytest.approx({"value": line.slope, "half": t * line.stderr})
    assert product["linearity"]["intercept"]["half"] == pytest.approx(t * line.intercept_stderr)
    assert product["range"] == pytest.approx([10, 15], rel=0.01) and len(product["robustness"]) == 6
    page = study.report.read_text("utf-8")
    assert all(text in page for text in ("PASSED", "98–102 %", "up to 1.5 %", "up to 2 %", "2 days, 2 analysts"))


def test_a_planted_bias_of_3_percent_fails_recovery(study):
    study.write([row | {"value": float(row["value"]) / 1.03} for row in study.rows])
    result = study.run()
    assert result["recovery_percent"] == pytest.approx(103, abs=0.5)
    assert unmet(result).keys() - {"specificity"} == {"recovery"}


def test_a_planted_day_effect_fails_intermediate_precision(tmp_path, qcal):
    result = Study(tmp_path, qcal, gains=(0.98, 1.02)).run()
    assert unmet(result).keys() - {"specificity"} == {"intermediate precision"}


def test_the_criteria_are_options(study):
    strict = "--recovery 99.99 100.01 --repeatability 0.01 --intermediate-precision 0.01"
    result = study.run(*strict.split(), "--correlation", "0.999999", "--robustness", "0.0001")
    assert unmet(result).keys() == {"recovery", "repeatability", "intermediate precision", "linearity", "robustness"}
    assert "above zero" in study.refusal("--repeatability", "nan")
    assert "below 100" in study.refusal("--recovery", 102, 98)
    assert "end in .html" in study.refusal("--out", study.table)


def test_one_flagged_spectrum_fails(study):
    dirty = replace(study.simulator.lot("DROPS", 80), grease=0.01)
    (spectrum,) = study.simulator.measure("val01", dirty, 1)
    write_spectra(study.spectra, [replace(spectrum, source="val01.3")])
    assert unmet(study.run())["specificity"] == "val01 is flagged"


@pytest.mark.parametrize(
    ("change", "gap"),
    [
        (lambda rows: [row | {"day": "1"} for row in rows], "1 day"),
        (lambda rows: [row | {"day": row["level"]} for row in rows], "more than one day"),
        (lambda rows: [row for row in rows if row["level"] != "80"], "2 levels"),
        (lambda rows: rows[4:], "80 has too few"),
        (lambda rows: [row | {"day": n // 2} for n, row in enumerate(rows)], "2 degrees of freedom"),
        (lambda rows: [*rows, rows[0] | {"sample_id": "lost"}], "No spectrum was given for lost"),
        (lambda rows: rows[:1], "1 level"),
    ],
)
def test_too_small_a_design_does_not_pass(study, change, gap):
    study.write(change(study.rows))
    assert gap in unmet(study.run())["design"]


def test_levels_default_to_groups_of_close_values(study):
    study.write([{"sample_id": row["sample_id"], "value": row["value"]} for row in study.rows])
    result = study.run()
    assert result["passed"] and [level["samples"] for level in result["products"][0]["levels"]] == [4, 4, 4]


def test_work_past_midnight_is_one_day(tmp_path, qcal):
    late = Simulator(7, start=datetime(2026, 2, 1, 23, 40, tzinfo=UTC))
    assert "1 day" in unmet(Study(tmp_path, qcal, [1], late).run())["design"]


def test_the_calibrations_own_spectra_and_copies_are_refused(study, calibration):
    shutil.copy(study.spectra / "val01.0", study.spectra / "val02.7")
    assert "is a copy of" in study.refusal()
    own = Simulator(11).calibration_set(4)[0][0]  # measured at the same time as the calibration's first spectrum
    write_spectra(study.spectra, [replace(own, source="val02.7")])
    assert "built on" in study.refusal()
    (study.spectra / "val02.7").unlink()
    library = calibration.library
    np.savetxt(study.spectra / "val02.7.dpt", np.column_stack([library.axis, library.raw[9]]), "%.5f", "\t")
    assert f"(its {library.standards[9].sample_id})" in study.refusal()
    (study.spectra / "val02.7.dpt").unlink()
    used = library.standards[0]
    write_spectra(study.spectra, study.simulator.measure(used.sample_id, study.simulator.lot("DROPS"), 1))
    study.write([*study.rows, {"sample_id": used.sample_id, "value": used.value, "product": "DROPS", "level": 80}])
    assert "built on" in study.refusal()


@pytest.mark.parametrize("by", ["a crystal's change", "the mean difference"])
def test_its_spectra_are_still_known_after_a_move(calibration, good, by):
    old = calibration.library
    ramp = np.linspace(-1, 1, len(old.axis))
    change = Change(old.axis, ramp, 0 * ramp, gain=1.08, tilt=0.02, shift=0.6)
    if by == "the mean difference":
        change = Change(old.axis, ramp, np.random.default_rng(0).normal(0.01, 1e-3, len(ramp)))
    moved = replace(old, raw=change.apply(old.raw), standards=tuple(replace(s, moved=True) for s in old.standards))
    pairs = [(replace(good, acquired=None), Standard("new", 10, "NEW", "challenge"))] * 20
    with pytest.raises(Refusal, match="built on"):
        require_independent(moved, pairs, old.raw[:20])
    simulator = Simulator(8)
    new = simulator.measure("new", simulator.lot("DROPS"), 20)
    require_independent(moved, pairs, np.array([spectrum.y[::-1] for spectrum in new]))


def test_real_tablets_on_both_instruments(data, tmp_path):
    library = sets.library(data, "tablets")
    recipe = Recipe(name="tablets", pipeline=[Choices(regions=[(600, 1638)], model="pls")])
    (tmp_path / "t.qcal").write_bytes(lock(build(library.take(library.rows("train")), recipe, "mg")))
    rows = [row for row in sets.reference(data, "tablets").values() if row["split"] == "test"]
    (tmp_path / "t.csv").write_text("sample_id,value\n" + "".join(f"{r['sample_id']},{r['value']}\n" for r in rows))
    files = [data / "sets" / "tablets" / name for name in ("spectra_1.csv", "spectra_2.csv")]
    same, other = (
        records("validate", tmp_path / "t.qcal", file, tmp_path / "t.csv", "--out", tmp_path / "t.html")[0]
        for file in files
    )
    assert same["recovery_percent"] == pytest.approx(100, abs=2) and "no day" in unmet(same)["design"]
    assert "Flagged: 460 of 460" in other["notes"][0] and "specificity" in unmet(other)
