import hashlib
import math
import random
from dataclasses import replace

import pytest

from qcdaemon.quality.verdicts import RULES, Evidence, judge
from qcdaemon.records.batches import Use, Verdict
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.controls import Proof, ProofKind
from qcdaemon.records.doubts import Cause, Doubt, Ground
from qcdaemon.records.spectra import Flag, Prediction
from tests.support.evidence import PRODUCT, START, aas, readings

FINGERPRINTS = {2: "6dc1d754880e14ba"}  # by RULES


def verdict(*samples, product=PRODUCT, **evidence):
    return judge(Evidence(product, "mg/mL", readings(*samples), **evidence)).verdict


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        ([[100, 100.5, 99.5]], "PASS"),
        ([[106.05] * 3], "OOS"),
        ([[106.04] * 3], "CONFIRM"),
        ([[93.95] * 3], "CONFIRM"),
        ([[93.94] * 3], "OOS"),
        ([[95] * 3], "CONFIRM"),
        ([[95.01] * 3], "PASS"),
        ([[100, 100]], "INCOMPLETE"),
        ([[100] * 3, [100]], "INCOMPLETE"),
        ([[90] * 3, [100]], "OOS"),
        ([[92] * 3, [104] * 3], "OOS"),
        ([[97, 100, 103]], "INVALID"),
        ([[100, Flag.LEVERAGE, 100, 100]], "PASS"),
        ([[Flag.LEVERAGE, Flag.RESIDUAL]], "INVALID"),
        ([[Flag.LEVERAGE, Flag.RESIDUAL, 100, 100, 100]], "INVALID"),
        ([[Flag.ACQUISITION, Flag.SIGNAL, Flag.RANGE, 100, 100, 100]], "PASS"),
        ([[90] * 3 + [100] * 3], "OOS"),
        ([[100] * 3 + [90] * 3], "OOS"),
        ([[100] * 3 + [93]], "CONFIRM"),
        ([[100] * 3 + [102.1]], "CONFIRM"),
        ([[100] * 3 + [101.9]], "PASS"),
        ([[100, 100, math.nan]], "INCOMPLETE"),
        ([[100, 100, math.inf]], "INCOMPLETE"),
        ([[0, 0, 0]], "OOS"),
        ([], "WITHDRAWN"),
    ],
)
def test_the_first_rule_that_applies(samples, expected):
    assert verdict(*samples) == expected


def test_every_required_sample_is_needed():
    assert verdict([100] * 3, product=replace(PRODUCT, samples=2)) is Verdict.INCOMPLETE


def test_an_unknown_uncertainty_cannot_pass():
    assert judge(Evidence(PRODUCT, "mg/mL", readings([100] * 3, u=math.nan))).verdict is not Verdict.PASS


def test_a_reported_verdict_never_improves_but_can_worsen():
    assert verdict([100] * 3, floor=Verdict.CONFIRM) is Verdict.CONFIRM
    assert verdict([100], floor=Verdict.OOS) is Verdict.OOS
    assert verdict([90] * 3, floor=Verdict.CONFIRM) is Verdict.OOS


def test_the_result_is_the_sample_nearest_a_limit():
    assert judge(Evidence(PRODUCT, "mg/mL", readings([101] * 3, [97.25] * 3))).result.text == "97.3"


def test_a_pass_means_every_condition_and_arrival_order_does_not_matter():
    rng, passes = random.Random(0), 0
    for _ in range(3000):
        centre = rng.gauss(100, 4)
        samples = [
            [rng.choice(list(Flag)) if rng.random() < 0.1 else rng.gauss(centre, 0.8) for _ in range(rng.randint(2, 6))]
            for _ in range(rng.randint(1, 2))
        ]
        given = readings(*samples)
        judgement = judge(Evidence(PRODUCT, "mg/mL", given))
        assert judge(Evidence(PRODUCT, "mg/mL", rng.sample(given, len(given)))) == judgement
        if judgement.verdict is Verdict.PASS:
            passes += 1
            for values in ([item for item in sample if not isinstance(item, Flag)] for sample in samples):
                assert len(values) >= 3 and 95 < sum(values[:3]) / 3 < 105
                assert all(93.95 <= value < 106.05 for value in values[3:])
    assert passes > 500


@pytest.mark.parametrize(
    ("samples", "evidence", "expected", "result", "step"),
    [
        ([], {}, "WITHDRAWN", None, "Disregard"),
        ([], {"references": [aas(100)]}, "WITHDRAWN", None, "Disregard"),
        ([], {"references": [aas(90)]}, "OOS", "90.0", "Hold the batch"),
        ([[100] * 3], {"references": [aas(96)]}, "PASS", "100.0", "Review"),
        ([[100] * 3], {"references": [aas(96)], "settled": True}, "PASS", "96.0", "Review"),
        ([[100] * 3], {"references": [aas(90)], "settled": True}, "OOS", "90.0", "AAS has confirmed"),
        ([[100] * 3], {"calibration_status": CalibrationStatus.OVERDUE}, "CONFIRM", "100.0", "Confirm by AAS"),
        ([[100] * 3], {"floor": Verdict.CONFIRM}, "CONFIRM", "100.0", "Have the batch rejudged"),
        ([[100] * 3], {"floor": Verdict.OOS}, "OOS", None, "Hold the batch"),
        ([[95] * 3], {"floor": Verdict.CONFIRM}, "CONFIRM", "95.0", "Confirm by AAS"),
        ([[95] * 3], {"references": [aas(99)]}, "CONFIRM", "95.0", "Have the batch settled"),
        ([[95] * 3], {"references": [aas(99)], "settled": True}, "CONFIRM", "95.0", "Confirm by AAS"),
        ([[97, 100, 103]], {"references": [aas(99)]}, "INVALID", None, "Have the batch settled"),
        ([[97, 100, 103], [100] * 3], {}, "INVALID", None, "Find the cause"),
        ([[92] * 3, [110] * 3, [100]], {}, "OOS", "110.0", "Hold the batch"),
        ([[100] * 3 + [102]], {}, "PASS", "100.0", "Review"),
        ([[95.5] * 3 + [93.9]], {}, "CONFIRM", "95.5", "Confirm by AAS"),
        ([[100] * 3 + [97.9]], {}, "CONFIRM", "100.0", "Confirm by AAS"),
        ([[100] * 3, [100]], {}, "INCOMPLETE", None, "Measure 2 more spectra of sample 2"),
        ([[100, 100, Flag.SIGNAL]], {}, "INCOMPLETE", None, "Clean and refill the crystal, then measure 1 more"),
    ],
)
def test_the_result_and_the_next_step(samples, evidence, expected, result, step):
    judgement = judge(Evidence(PRODUCT, "mg/mL", readings(*samples), **evidence))
    assert (judgement.verdict, judgement.result and judgement.result.text) == (expected, result)
    assert judgement.next_step.startswith(step)


@pytest.mark.parametrize(
    ("sample", "floor", "reasons"),
    [
        ([90] * 3, None, ["Sample 1 is 90.0 %"]),
        ([Flag.RESIDUAL, Flag.SIGNAL, Flag.LEVERAGE], None, ["2 flagged spectra (leverage, residual)"]),
        ([95] * 3, Verdict.OOS, ["It was reported OOS", "within its uncertainty"]),
    ],
)
def test_each_reason_is_given_once_and_the_worst_comes_first(sample, floor, reasons):
    given = judge(Evidence(PRODUCT, "mg/mL", readings(sample), floor=floor)).reasons
    assert all(part in reason for part, reason in zip(reasons, given, strict=True))


@pytest.mark.parametrize(
    ("sample", "u", "expected"),
    [([94.1] * 3, 0, "PASS"), ([100] * 3 + [101], 0.5, "PASS"), ([100] * 3 + [101.1], 0.5, "CONFIRM")],
)
def test_the_room_that_a_pass_needs_follows_the_uncertainty(sample, u, expected):
    assert judge(Evidence(PRODUCT, "mg/mL", readings(sample, u=u))).verdict == expected


def test_a_wrong_experiment_file_is_named_in_the_next_step():
    wrong = replace(readings([100])[0], prediction=Prediction(None, None, None, (Flag.ACQUISITION,), mismatch="8 cm⁻¹"))
    assert "right experiment file" in judge(Evidence(PRODUCT, "mg/mL", [wrong])).next_step


@pytest.mark.parametrize(
    ("marks", "settled", "expected", "use", "progress"),
    [
        ({}, False, "OOS", Use.USED, (3, 6)),
        ({}, True, "OOS", Use.USED, (3, 3)),
        ({"invalidated": True}, False, "INCOMPLETE", Use.INVALIDATED, (0, 6)),
        ({"settled": True}, False, "OOS", Use.USED, (3, 6)),
        ({"settled": True}, True, "PASS", Use.SETTLED, (0, 0)),
        (None, False, "WITHDRAWN", None, (0, 0)),
    ],
)
def test_only_a_signed_action_that_still_holds_sets_spectra_aside(marks, settled, expected, use, progress):
    given = [] if marks is None else [replace(reading, **marks) for reading in readings([90] * 3)]
    judgement = judge(Evidence(replace(PRODUCT, samples=2), "mg/mL", given, [aas(99)], settled=settled))
    assert (judgement.verdict, judgement.uses.get(0)) == (expected, use)
    assert (judgement.received, judgement.needed) == progress


def seeded_evidence(rng):
    """Draws only with `random`, whose sequence Python keeps from version to version."""

    def pick(*choices):
        return choices[int(rng.random() * len(choices))]

    def near(centre, reach):
        return round(centre + reach * (2 * rng.random() - 1), 2)

    def spectrum(centre, reach):
        return pick(*Flag, math.nan) if rng.random() < 0.1 else near(centre, reach)

    product = replace(
        PRODUCT,
        samples=pick(1, 1, 2),
        replicates=pick(1, 2, 3, 3),
        limits=pick(PRODUCT.limits, ("95 %", "105 %"), ("94.00 mg/mL", "106.0 mg/mL")),
    )
    centre = pick(100, 100, 94, 95, 105, 106, near(100, 10))
    reach = pick(0, 0.1, 1, 4)
    samples = [[spectrum(centre, reach) for _ in range(pick(1, 3, 3, 3, 4, 7))] for _ in range(pick(0, *[1, 2] * 8))]
    was_settled = rng.random() < 0.2
    given = [
        replace(reading, invalidated=rng.random() < 0.04, settled=was_settled and reading.sample == 1)
        for reading in readings(*samples, u=pick(0.5, 1.0, 2.0))
    ]
    references = [aas(near(100, 8)) for _ in range(pick(0, 0, 1, 2))]
    status = pick(*[CalibrationStatus.IN_FORCE] * 3, CalibrationStatus.SUSPENDED)
    floor = pick(*[None] * 9, Verdict.OOS, Verdict.INVALID, Verdict.CONFIRM)
    proof = Proof(rng.choice([ProofKind.RUN] * 6 + [*ProofKind]), 1, rng.uniform(-2, 2))
    proofs = {reading.id: proof if rng.random() < 0.95 else Proof(ProofKind.LOST) for reading in given}
    return Evidence(product, "mg/mL", given, references, status, was_settled and bool(references), floor, proofs)


def test_the_rules_version_goes_with_a_fingerprint_of_what_they_decide():
    rng = random.Random(0)
    judgements = [judge(seeded_evidence(rng)) for _ in range(4000)]
    assert {judgement.verdict for judgement in judgements} == set(Verdict)
    assert {use for judgement in judgements for use in judgement.uses.values()} == set(Use)

    digest = hashlib.sha256()
    for judgement in judgements:
        results = [judgement.result, *(sample.result for sample in judgement.samples)]
        figures = [result and (result.text, result.uncertainty, result.by_aas) for result in results]
        uses = sorted((reading, use.value) for reading, use in judgement.uses.items())
        digest.update(repr((judgement.verdict.value, figures, uses)).encode())
    fingerprint = digest.hexdigest()[:16]
    assert FINGERPRINTS.get(RULES) == fingerprint, (
        "The same evidence now gives another verdict, result or use. If that is meant, raise RULES in "
        f'qcdaemon/quality/verdicts.py, and update FINGERPRINTS with "{fingerprint}" for the new number.'
    )


WAITING, LOST = Proof(ProofKind.WAITING), Proof(ProofKind.LOST)
VOUCHED = Proof(ProofKind.RUN, 1, 0)


@pytest.mark.parametrize(
    ("values", "proofs", "expected", "step"),
    [
        ([100] * 3, [VOUCHED] * 3, "PASS", "Review"),
        ([100] * 3, [WAITING] * 3, "INCOMPLETE", "Measure the control"),
        ([94.5] * 3, [WAITING] * 3, "CONFIRM", "Confirm"),
        ([100] * 4, [WAITING] + [VOUCHED] * 3, "PASS", "Review"),
        ([100] * 3, [VOUCHED, VOUCHED, LOST], "INCOMPLETE", "After a good control run"),
        ([90] * 3, [LOST] * 3, "OOS", "Hold"),
        ([96] * 3, [Proof(ProofKind.RUN, 1, 1.5)] * 3, "CONFIRM", "Confirm"),
    ],
)
def test_a_pass_needs_spectra_that_a_run_vouches_for(values, proofs, expected, step):
    judgement = judge(Evidence(PRODUCT, "mg/mL", readings(values), proofs=dict(enumerate(proofs))))
    assert judgement.verdict == expected and judgement.next_step.startswith(step)
    assert list(judgement.uses.values()).count(Use.NOT_VOUCHED) == proofs.count(LOST)
    assert judgement.samples[0].received == len(values) - proofs.count(LOST)
    assert ("can vouch for" in " ".join(judgement.reasons)) == (LOST in proofs)


@pytest.mark.parametrize(
    ("cause", "needs_investigation", "step"),
    [
        (Cause.HELD_FILE, False, "Fix the held file"),
        (Cause.OTHER_TEST, True, "Bring the batch's other test"),
        (Cause.SIMILAR_ID, True, "Hold the batch"),
        (Cause.TIME, False, "Confirm by AAS"),
    ],
)
def test_a_doubt_gives_confirm_and_its_own_next_step(cause, needs_investigation, step):
    doubt = Doubt(1, START, 1, Ground(cause, "key", "text", needs_investigation))
    judgement = judge(Evidence(PRODUCT, "mg/mL", readings([100] * 3), doubts=[doubt]))
    assert judgement.verdict == "CONFIRM" and judgement.next_step.startswith(step)
