from dataclasses import replace

import numpy as np
import pytest

from qcdaemon.quality.sample_sets import MOST_EXCIPIENTS, Request, design_standards, least_samples
from qcdaemon.records.batches import Specification
from qcdaemon.records.errors import Refusal

DROPS = Specification("DROPS", "Drops", "iron", "25 mg/mL", "Fe", 2, ("94.0 %", "106.0 %"))
SYRUP = Specification("SYRUP", "Syrup", "iron", "200 mg/5 mL", "FeSO4.7H2O", 1, ("3.75 g/100 mL", "4.25 g/100 mL"))


def design(formula, product=DROPS, seed=0, **sizes):
    return design_standards(product, Request(formula, **sizes), True, np.random.default_rng(seed), str).preparations


@pytest.mark.parametrize("excipients", range(1, MOST_EXCIPIENTS + 1))
def test_nothing_correlates_with_anything_else_or_with_the_order(excipients):
    formula = [f"e{number}=100 mg/mL" for number in range(excipients)]
    for seed in range(20):
        for samples in (least_samples(excipients), 30):
            every = design(formula, seed=seed, samples=samples)
            training = np.array([(at, p.iron, *p.excipients) for at, p in enumerate(every) if p.split == "train"])
            for columns in (training, np.array([(p.iron, *p.excipients) for p in every])):
                assert np.abs(np.triu(np.corrcoef(columns.T), 1)).max() <= 0.2


@pytest.mark.parametrize(
    ("product", "typed", "iron", "sucrose"),
    [(DROPS, "sucrose=200 mg/mL", 12.5, 100), (SYRUP, " Sucrose = 1,3 g/5 ml", 8.035, 260)],
)
def test_amounts_are_as_on_the_crystal(product, typed, iron, sucrose):
    every = design([typed], product)
    training = np.array([(p.iron, *p.excipients) for p in every if p.split == "train"]) / (iron, sucrose)
    assert [*training.min(axis=0), *training.max(axis=0)] == pytest.approx([0.7, 0.8, 1.3, 1.2], abs=1e-3)
    challenges = sorted((round(100 * p.iron / iron), *p.excipients) for p in every if p.split == "challenge")
    assert challenges == [(level, sucrose) for level in (80, 88, 96, 104, 112, 120)]
    assert [p.day for p in every] == [1] * 12 + [2] * 12 + [3] * 12
    assert {p.day for p in every if p.split == "challenge"} == {1, 2, 3}


def test_wide_limits_are_covered():
    every = design(["a=1 mg/mL"], replace(DROPS, limits=("60 %", "140 %")))
    assert min(p.iron for p in every) < 0.6 * 12.5 and max(p.iron for p in every) > 1.4 * 12.5


@pytest.mark.parametrize(
    ("formula", "sizes", "cause"),
    [
        ([], {}, "from 1 to 8"),
        (["sucrose"], {}, "name and its amount"),
        (["=SUM(A1)=1 mg/mL"], {}, "name and its amount"),
        (["sucrose=200"], {}, "a number and a unit"),
        (["sucrose=20 %"], {}, "does not convert"),
        (["sucrose=200 g/mL"], {}, "what the product holds"),
        (["Value=1 mg/mL"], {}, "is taken"),
        (["a=1 mg/mL", "A=2 mg/mL"], {}, "is taken"),
        (["a=1 mg/mL"], {"samples": 9}, "from 10 to 200"),
        (["a=1 mg/mL"], {"days": 0}, "one or more days"),
        (["a=1 mg/mL"], {"flask": float("nan")}, "flask"),
    ],
)
def test_what_cannot_be_planned_is_refused(formula, sizes, cause):
    with pytest.raises(Refusal, match=cause):
        design(formula, **sizes)
