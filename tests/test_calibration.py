import hashlib
import random
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta
from importlib.resources import files

import numpy as np
import pytest

from benchmarks import sets
from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock, unlock
from qcdaemon.calibration.recipe import Choices, Recipe, load_recipe
from qcdaemon.demo.simulator import Simulator, on_dirty_crystal
from qcdaemon.demo.story import write_spectra, write_standards
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Flag, Kind
from tests.site import command, records


@pytest.fixture
def good():
    simulator = Simulator(3)
    return simulator.measure("A", simulator.lot("DROPS"))[0]


def test_calibrate_then_predict(tmp_path):
    simulator = Simulator(21)
    spectra, standards = simulator.calibration_set(40)
    write_spectra(tmp_path / "spectra", spectra)
    write_standards(tmp_path / "reference.csv", standards)
    out = tmp_path / "iron.qcal"
    (built,) = records("calibrate", tmp_path / "spectra", tmp_path / "reference.csv", "--unit", "mg/mL", "--out", out)
    assert built["digest"] == hashlib.sha256(out.read_bytes()).hexdigest()
    assert built["rmsep"] < 0.15 and built["q2"] > 0.99 and built["gates"]["permutation"]
    assert built["digest"] in out.with_suffix(".html").read_text("utf-8")
    write_spectra(tmp_path / "new", simulator.measure("X", simulator.lot("DROPS", 90), 1))
    (predicted,) = records("predict", out, tmp_path / "new")
    assert (predicted["sample_id"], predicted["flags"]) == ("X", [])
    assert predicted["value"] == pytest.approx(11.25, abs=predicted["uncertainty"])
    assert (
        "no such recipe" in command("calibrate", out, out, "--unit", "g", "--out", out, "--recipe", "x", code=1).stderr
    )


def test_kennard_stone_sets_a_fifth_of_the_groups_aside(calibration):
    groups = {
        split: {s.group for s in calibration.library.standards if s.split == split} for split in ("train", "test")
    }
    assert (len(groups["train"]), len(groups["test"])) == (53, 13)


def test_the_same_input_in_any_order_gives_the_same_file(qcal):
    spectra, standards = Simulator(11).calibration_set()
    random.Random(0).shuffle(spectra)
    assert lock(build(gather(spectra, standards[::-1]), load_recipe("iron-atr"), "mg/mL")) == qcal


def test_test_and_challenge_rows_never_influence_the_model(calibration, good):
    library, unseen = calibration.library, ~calibration.library.rows("train")
    standards = tuple(s if s.split == "train" else replace(s, value=3 * s.value) for s in library.standards)
    changed = replace(library, standards=standards, raw=library.raw * (1 + unseen[:, None]))
    assert build(changed, load_recipe("iron-atr"), "mg/mL").predict([good]) == calibration.predict([good])


def test_triplicates_with_no_signal_fail_the_permutation_gate():
    spectra, standards = Simulator(4).calibration_set(40)
    rng = np.random.default_rng(0)
    unrelated = [replace(standard, value=rng.uniform(8, 16)) for standard in standards]
    validation = build(gather(spectra, unrelated), load_recipe("iron-atr"), "mg/mL").validation
    assert validation.permutations.p > 0.01 and validation.cross_validation.r2 < 0.2


def test_a_group_on_both_sides_of_the_split_is_refused():
    spectra, standards = Simulator(4).calibration_set(20)
    with pytest.raises(Refusal, match="one split"):
        gather(spectra, [replace(standards[0], split="challenge", group=standards[1].group), *standards[1:]])


def test_what_is_left_out_is_listed():
    spectra, standards = Simulator(4).calibration_set(30)
    spectra[0] = replace(spectra[0], resolution=8.0)
    notes = "\n".join(gather([*spectra[:3], *spectra[6:], spectra[9]], standards[:2] + standards[3:]).left_out)
    for words in ("measured at 8", "cal02: it has no spectrum", "CAL03: it has no reference row", "a copy"):
        assert words in notes


def test_any_changed_byte_is_refused(qcal):
    rng = random.Random(0)
    for position in (5, len(qcal) - 1, len(qcal) - 65, len(qcal) - 70, *rng.sample(range(len(qcal)), 30)):
        with pytest.raises(Refusal):
            unlock(qcal[:position] + bytes([qcal[position] ^ 1]) + qcal[position + 1 :])
    with pytest.raises(Refusal):
        unlock(qcal + b"\n")


def test_known_answers_catch_a_library_that_computes_differently(qcal, monkeypatch):
    exp = np.exp
    monkeypatch.setattr(np, "exp", lambda x: exp(1.001 * x))
    with pytest.raises(Refusal, match="known answers"):
        unlock(qcal)


def test_a_result_does_not_depend_on_the_spectra_beside_it(calibration):
    simulator = Simulator(8)
    spectra = [s for percent in range(0, 300, 10) for s in simulator.measure("A", simulator.lot("DROPS", percent))]
    assert calibration.predict(spectra) == [calibration.predict([spectrum])[0] for spectrum in spectra]


def test_prediction_needs_numpy_alone(qcal, tmp_path, good):
    (tmp_path / "a.qcal").write_bytes(qcal)
    write_spectra(tmp_path, [good])
    script = "import sys; from qcdaemon.cli import cli; cli(['predict', 'a.qcal', 'A.0'], standalone_mode=False);"
    script += "assert not {'scipy', 'sklearn', 'pydantic', 'jinja2'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda s: replace(s, resolution=8.0), "8 cm⁻¹"),
        (lambda s: replace(s, kind=Kind.ATR), "ATR"),
        (lambda s: replace(s, processing=("Baseline",)), "Baseline"),
        (lambda s: replace(s, x=s.x[:1600], y=s.y[:1600]), "cover"),
        (lambda s: replace(s, x=s.x[::2], y=s.y[::2]), "spacing"),
        (lambda s: replace(s, background=s.acquired - timedelta(hours=9)), "9.0 h old"),
    ],
)
def test_a_spectrum_measured_otherwise_is_flagged_with_the_cause(calibration, good, change, words):
    (prediction,) = calibration.predict([change(good)], timedelta(hours=8))
    assert Flag.ACQUISITION in prediction.flags and words in prediction.mismatch


def test_transmittance_and_a_slightly_shifted_grid_give_the_same_value(calibration, good):
    shifted = replace(good, x=good.x + 0.4, y=np.interp(-good.x - 0.4, -good.x, good.y))
    transmitted = replace(good, kind=Kind.TRANSMITTANCE, y=10**-good.y)
    plain, *others = calibration.predict([good, shifted, transmitted])
    assert all(not other.flags and other.value == pytest.approx(plain.value, rel=2e-3) for other in others)


@pytest.mark.parametrize("value", [0.0, 0.3, np.nan, np.inf])
def test_a_flat_or_not_finite_spectrum_has_no_value(calibration, good, value):
    (prediction,) = calibration.predict([replace(good, y=np.full(len(good.y), value))])
    assert (prediction.value, prediction.flags) == (None, (Flag.SIGNAL,))


def test_a_gap_outside_the_modelled_region_is_flagged_too(calibration, good):
    assert calibration.predict([replace(good, y=np.where(abs(good.x - 3000) < 3, np.nan, good.y))])[0].flags


def test_each_guard_raises_its_flag(calibration):
    simulator = Simulator(9)

    def flags(solution, model=calibration):
        return set(model.predict(simulator.measure("A", solution, 1))[0].flags)

    drops, syrup = simulator.lot("DROPS"), simulator.lot("SYRUP")
    between = replace(drops, iron=10, sucrose=(drops.sucrose + syrup.sucrose) / 2, sorbitol=120, citrate=3.2)
    assert flags(on_dirty_crystal(drops)) == {Flag.RESIDUAL}
    assert {Flag.LEVERAGE, Flag.RANGE} <= flags(simulator.lot("DROPS", 200))
    one_score = Recipe(name="one", pipeline=[Choices(regions=[(1500, 900)], scale="restore", components=1)])
    assert flags(between, build(calibration.library, one_score, "mg/mL")) == {Flag.NEIGHBOUR}
    assert Flag.AMPLITUDE in flags(drops.diluted(0.5), build(calibration.library, load_recipe("paper"), "mg/mL"))


def test_alcohol_in_octane_is_flagged(data):
    spectra, rows = sets.spectra(data, "octane"), sets.reference(data, "octane")
    flagged = {
        s.sample_id for s, p in zip(spectra, sets.calibrated(data, "octane").predict(spectra), strict=True) if p.flags
    }
    assert flagged == {name for name, row in rows.items() if row["split"] == "outlier"}


def test_another_matrix_is_flagged(data):
    estimates = sets.calibrated(data, "fermentation", (950, 1550)).validation.estimates
    assert [bool(e.flags) for e in estimates if e.standard.split == "test"] == [True] * 33


def test_few_good_tablets_are_flagged_and_u_covers_their_errors(data):
    validation = sets.calibrated(data, "tablets", (600, 1638)).validation
    tests = [e for e in validation.estimates if e.standard.split == "test"]
    assert np.mean([bool(e.flags) for e in tests]) <= 0.05
    assert (
        0.92 <= np.mean([abs(e.value - e.standard.value) <= validation.uncertainty.at(e.value) for e in tests]) <= 0.98
    )


def test_the_example_opens_and_serves_only_a_simulated_site(bare_site, good):
    example = files("qcdaemon.calibrations").joinpath("example-simulated.qcal").read_bytes()
    assert unlock(example).predict([good])[0].value == pytest.approx(12.5, rel=0.02)
    bare_site.edit("simulated = true", "")
    with pytest.raises(Refusal, match="simulated spectra"):
        bare_site.activate(example, waive=True)
