"""The recalibration check. It suspends, but never activates, retrains or corrects."""

from collections.abc import Iterable
from datetime import datetime

from qcdaemon.lab.calibrations.pairing import Match, matches
from qcdaemon.lab.calibrations.suspensions import calibration_state, in_use
from qcdaemon.lab.site import Lab, record_settings
from qcdaemon.quality.agreement import RUN, assess, default_margin
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import Activation, Verdict
from qcdaemon.records.checks import Check, Outcome, Pair
from qcdaemon.records.reports import Topic
from qcdaemon.store import checks, queues

SUGGESTED, SUGGESTED_FROM = 5, 40
_DOUBTFUL = {Verdict.OOS: "It is outside the limits.", Verdict.CONFIRM: "It awaits confirmation."}


def run_checks(lab: Lab, user: str, now: datetime, period: str | None = None) -> dict[int, Check]:
    """Check each calibration on each of its instruments. `period` is the scheduled run that this fulfils."""
    record_settings(lab, now)
    done = {}
    with lab.db.transaction(now):
        for activation, instrument in list(in_use(lab)):
            check = _check(lab, activation, instrument, now)
            outcome, conclusive = check.agreement.outcome, check.agreement.conclusive
            values = {"digest": check.digest, "instrument": instrument, "outcome": outcome, "conclusive": conclusive}
            number = checks.add(lab.db, check)
            lab.db.audit("calibration checked", activation.name, values | {"pairs": len(check.pairs)}, user)
            queues.publish_later(lab.db, Topic.CHECK, number, mailed=outcome is not Outcome.INSUFFICIENT)
            done[number] = check
        checks.finish_period(lab.db, "check", period)
    return done


def _check(lab: Lab, activation: Activation, instrument: str, now: datetime) -> Check:
    """Pairs accumulate until a check is conclusive, and are then spent."""
    digest = activation.digest
    past = {
        n: c for n, c in checks.history(lab.db, digest).items() if c.agreement.conclusive and c.instrument == instrument
    }
    spent = {number for check in past.values() for pair in check.pairs for number in pair.references}
    found = [
        m
        for m in matches(lab, activation.name, digest, spent)
        if not m.readings or m.readings[0].instrument == instrument
    ]
    pairs = _unspent([match.pair for match in found if match.pair], past.values())
    last = next(iter(past.values()), None)
    earlier = last.pairs[1 - RUN :] if last and last.agreement.outcome is not Outcome.FAILED else ()
    agreement = assess(pairs, _margin(lab, activation, found), earlier)
    has_failed = agreement.outcome is Outcome.FAILED
    last_good = next((number for number, check in past.items() if check.agreement.outcome is Outcome.OK), None)
    return Check(
        calibration=activation.name,
        digest=digest,
        instrument=instrument,
        unit=lab.calibration(digest).unit,
        at=now,
        agreement=agreement,
        pairs=pairs,
        earlier=earlier,
        exclusions=tuple((match.name, match.exclusion) for match in found if not match.pair),
        months=tuple(checks.months(lab.db, digest, instrument)),
        suggestions=_suggestions(lab, digest, instrument),
        passed_since=tuple(checks.passed_since(lab.db, digest, instrument, last_good)) if has_failed else (),
        suspended=has_failed or bool(calibration_state(lab, digest, instrument, now).suspended_by),
    )


def _unspent(pairs: list[Pair], past: Iterable[Check]) -> tuple[Pair, ...]:
    """A spectrum vouches for the calibration once, however often its AAS result is corrected or repeated."""
    spent, kept = {key for check in past for pair in check.pairs for key in pair.measurements}, []
    for pair in sorted(pairs, key=lambda pair: pair.acquired):
        if spent.isdisjoint(pair.measurements):
            spent.update(pair.measurements)
            kept.append(pair)
    return tuple(kept)


def _margin(lab: Lab, activation: Activation, found: list[Match]) -> float:
    """That of the tightest product that the calibration judges."""
    products = lab.settings.products_using(activation.name)
    products += [match.test.specification for match in found if match.test]
    return lab.settings.checks.margin_percent or min(default_margin(limits_of(product)) for product in products)


def _suggestions(lab: Lab, digest: str, instrument: str) -> tuple[tuple[str, str], ...]:
    """Doubtful verdicts first; then high leverage, where a calibration drifts first."""
    recent = checks.recent_without_reference(lab.db, digest, instrument, SUGGESTED_FROM)
    recent.sort(key=lambda row: (row["verdict"] not in _DOUBTFUL, -(row["leverage"] or 0)))
    return tuple(
        (
            f"{row['code']} {row['label']}",
            _DOUBTFUL.get(row["verdict"]) or f"Its leverage is {row['leverage']:.0%} of the limit.",
        )
        for row in recent[:SUGGESTED]
    )
