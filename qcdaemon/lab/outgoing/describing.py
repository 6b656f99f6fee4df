"""The one description of a revision, for the LIMS folder and the exports."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import BatchLine, Judgement, Use
from qcdaemon.records.controls import ProofKind
from qcdaemon.records.descriptions import Description
from qcdaemon.reporting.rendering import rounded_up
from qcdaemon.store import descriptions
from qcdaemon.store.descriptions import Facts

_AT_ONCE = 500  # a long read would hold up the service's writes


def describe_tests(lab: Lab, lines: Sequence[BatchLine]) -> Iterator[Description]:
    """Each as it is now."""
    for start in range(0, len(lines), _AT_ONCE):
        tests = [line.test for line in lines[start : start + _AT_ONCE]]
        yield from describe(lab, descriptions.latest_judgements(lab.db, tests))


def describe(lab: Lab, judgements: Sequence[int]) -> list[Description]:
    """Each as it was when it was judged, in the order given."""
    found = descriptions.facts(lab.db, judgements)
    readings = [reading for facts in found for reading in facts.revision.judgement.uses]
    runs = {proof.run for facts in found for proof in facts.revision.judgement.proofs.values() if proof.run}
    origins = descriptions.origins(lab.db, readings)
    lots = descriptions.lots(lab.db, list(runs))
    return [_description(lab, facts, origins, lots) for facts in found]


def _description(
    lab: Lab, facts: Facts, origins: Mapping[int, tuple[str | None, str]], lots: Mapping[int, str]
) -> Description:
    site = lab.settings.site
    zone = site.zone
    judgement = facts.revision.judgement
    result = judgement.result
    limits = limits_of(facts.specification)
    own = [origins[reading] for reading in judgement.uses]
    uncertainty = None
    if result and result.uncertainty:
        uncertainty = Decimal(rounded_up(result.uncertainty, limits.decimals))
    return Description(
        product=facts.specification.code,
        batch=facts.batch,
        test=facts.test_number,
        measured=facts.opened.astimezone(zone),
        verdict=judgement.verdict,
        result=Decimal(result.text) if result else None,
        unit=limits.unit,
        spectra=len(judgement.uses),
        revision=facts.revision.number,
        issued=facts.issued.astimezone(zone) if facts.issued else None,
        uncertainty=uncertainty,
        lower_limit=limits.low,
        upper_limit=limits.high,
        basis=limits.basis,
        method=result.method_name if result else None,
        settled=judgement.settled,
        analyst=_distinct(operator for operator, _ in own),
        instrument=_distinct(instrument for _, instrument in own),
        calibration=facts.calibration,
        calibration_digest=facts.digest,
        control=_distinct(_proofs(judgement, lots)),
        doubts=judgement.doubts,
        reasons=judgement.reasons,
        reviewed_by=_signer(facts.review) if facts.review else None,
        reviewed_at=facts.review.at.astimezone(zone) if facts.review else None,
        superseded=facts.superseded,
        simulated=site.simulated,
        restored=facts.restored.astimezone(zone) if facts.restored else None,
        audit_hash=facts.audit_hash,
    )


def _proofs(judgement: Judgement, lots: Mapping[int, str]) -> Iterator[str]:
    """What vouches for each spectrum that was used."""
    for reading, proof in judgement.proofs.items():
        if judgement.uses.get(reading) is not Use.USED:
            continue
        if proof.run:
            yield f"run {proof.run} (lot {lots[proof.run]})"
        elif proof.kind is ProofKind.WAIVED:
            yield "waived"
        elif proof.kind is ProofKind.BEFORE_CONTROLS:
            yield "before controls"
        else:
            yield "none"


def _signer(signature: SignedAction) -> str:
    return signature.name if signature.signed else f"{signature.name} (unsigned)"


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))
