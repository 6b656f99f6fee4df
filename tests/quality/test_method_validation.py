from dataclasses import replace

import pytest

from qcdaemon.quality.method_validation import assess_product
from qcdaemon.records.calibrations import AgeingTrial, Uncertainty
from qcdaemon.records.method_validations import Criteria
from qcdaemon.records.spectra import Flag
from tests.support.determinations import determination, study

TRIALS = (AgeingTrial("noise", 0, 0.02), AgeingTrial("ice", 0, 0.05))


def assessed(determinations, missing=(), trials=TRIALS, **criteria):
    uncertainty = Uncertainty(0.2, 0, 2)
    return assess_product("DROPS", determinations, missing, trials, Criteria(**criteria), uncertainty, "mg/mL")


def findings(*arguments, **options):
    return {finding.name: finding for finding in assessed(*arguments, **options).findings}


def not_met(*arguments, **options):
    found = findings(*arguments, **options).values()
    return {finding.name: finding.status for finding in found if finding.status not in ("met", "reported")}


def test_a_good_study_gives_its_figures():
    found = {name: (finding.status, finding.found) for name, finding in findings(study()).items()}
    assert found["design"] == ("met", "12 samples, 3 levels, 2 days, 1 analyst")
    assert found["recovery"] == ("met", "100.00–100.00 %")
    assert found["specificity"] == ("met", "no fault in 12 spectra")
    assert found["range"] == ("reported", "8–12 mg/mL")
    assert found["robustness"] == ("reported", "0.50 %")
    assert found["linearity"][0] == "reported" and found["linearity"][1].startswith("slope 1.000")
    assert findings(study())["recovery"].criterion == "98–102 % at each level"
    assert "analysts not recorded" in findings([replace(d, analyst="") for d in study()])["design"].found


@pytest.mark.parametrize(
    ("determinations", "gap"),
    [
        (study(levels=(8, 12), offsets=(-0.1, 0, 0.1)), "It has 2 levels."),
        (study(levels=(10, 10.3, 12)), "Its levels have almost the same value."),
        (study(offsets=(-0.1, 0, 0.1))[4:], "Level 8 has too few samples."),
        (study(days=("",), offsets=(-0.1, 0, 0.1)), "The files record no day: add a day column."),
        (study(days=("1",), offsets=(-0.1, 0, 0.1)), "It has 1 day."),
        (
            study((8, 10), ("1",), (-0.1, 0, 0.1)) + study((12,), ("2",), (-0.1, 0, 0.1)),
            "No level was measured on more than one day.",
        ),
        (
            study(days=("1", "2", "3"), offsets=(0,)),
            "Repeatability has 4 degrees of freedom: measure more samples each day.",
        ),
    ],
)
def test_each_gap_in_the_design_is_named(determinations, gap):
    design = findings(determinations)["design"]
    assert (design.status, design.found) == ("not_shown", gap)


def test_the_smallest_design_is_enough_unless_a_sample_is_missing():
    nine = [d for number, d in enumerate(study()) if number not in (0, 6, 11)]
    assert not not_met(nine) and not not_met(study(levels=(10, 10.31, 12)))
    assert findings(study(), ["V9"])["design"].found == "No spectrum was given for V9."


def test_one_level_fails_the_recovery():
    determinations = study(levels=(8, 10)) + study(levels=(12,), recovery=102.5)
    assert not_met(determinations) == {"recovery": "failed"}
    assert findings(determinations)["recovery"].found == "100.00–102.50 %"


def test_a_figure_may_equal_its_limit():
    figures = assessed(study())
    limits = {
        "repeatability": figures.precision.repeatability,
        "intermediate_precision": figures.precision.intermediate,
        "robustness": figures.robustness[1].move,
    }
    assert not not_met(study(), correlation=figures.linearity.correlation, **limits)
    for name, limit in limits.items():
        assert not_met(study(), **{name: limit * 0.99}) == {name.replace("_", " "): "failed"}
    assert not_met(study(), correlation=0.9999999) == {"linearity": "failed"}


def test_a_flag_fails_the_specificity():
    flagged = determination("X", 10, 10, flags=(Flag.RESIDUAL,))
    assert not_met([*study(), flagged]) == {"specificity": "failed"}
    assert findings([*study(), flagged])["specificity"].found == "X is flagged"


def test_with_no_result_nothing_is_shown():
    found = not_met([], trials=(), correlation=0.9, robustness=1)
    assert set(found.values()) == {"not_shown"} and len(found) == 7
    assert "0 degrees of freedom" in findings([], trials=())["design"].found
