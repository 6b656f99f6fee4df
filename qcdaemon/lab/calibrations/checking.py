"""The check against AAS. It suspends, but never activates, retrains or corrects."""

from dataclasses import dataclass, replace
from datetime import datetime

from qcdaemon.lab.calibrations.looking_back import describe, judge_again, right_until
from qcdaemon.lab.calibrations.pairing import Match, matches, still_accepted
from qcdaemon.lab.calibrations.suspensions import failed_products, fixed_after, holding, in_use, suspensions
from qcdaemon.lab.settings_changes import record_settings
from qcdaemon.lab.site import Lab
from qcdaemon.quality.agreement import IN_A_ROW, RUN, assess
from qcdaemon.quality.looking_back import is_at_risk
from qcdaemon.records.batches import Activation, Verdict
from qcdaemon.records.checks import Agreement, Check, Outcome, Pair, Suspension
from qcdaemon.records.reports import Topic
from qcdaemon.records.spectra import id_key
from qcdaemon.store import batches, checks, queues
from qcdaemon.store.database import SERVICE

SUGGESTED = 5
SUGGESTED_FROM = 40
_DOUBTFUL = {Verdict.OOS: "It is outside the limits.", Verdict.CONFIRM: "It awaits confirmation."}


@dataclass(frozen=True)
class _Pool:
    """The pairs that wait for one calibration's check on one instrument. They wait until a check is conclusive."""

    activation: Activation
    instrument: str
    is_active: bool
    pairs: tuple[Pair, ...]
    earlier: tuple[Pair, ...]
    exclusions: tuple[tuple[str, str], ...]
    agreement: Agreement


def run_checks(lab: Lab, user: str, now: datetime, period: str | None = None) -> dict[int, Check]:
    """Check each calibration on each of its instruments. `period` is the scheduled run that this is."""
    record_settings(lab, now)
    done = {}
    with lab.db.transaction(now):
        for pool in _pools(lab):
            failures = holding(lab, pool.activation, pool.instrument)
            if failures and not pool.pairs and period is None:  # with nothing new, the failure is still the answer
                done[failures[-1].number] = failures[-1].check
            elif pool.is_active or pool.agreement.conclusive or _has_unseen_pairs(lab, pool):
                number, check = _record(lab, pool, user, now)
                done[number] = check
        checks.finish_period(lab.db, "check", period)
    return done


def fail_at_once(lab: Lab, now: datetime) -> None:
    """Inside the caller's transaction, when there are new pairs: a failure does not wait for the schedule."""
    for pool in _pools(lab):
        if pool.agreement.outcome is Outcome.FAILED:
            _record(lab, pool, SERVICE, now)


def _pools(lab: Lab) -> list[_Pool]:
    """A calibration that was replaced is still checked on the pairs that it scored."""
    past = list(checks.conclusive(lab.db).values())
    checked = still_accepted(lab, [pair for check in past for pair in check.pairs])
    found = matches(lab, {number for pair in checked for number in pair.references})
    active = {(activation.digest, instrument): activation for activation, instrument in in_use(lab)}
    retired = {}
    for match in found:
        if match.pair and match.test:
            retired[match.test.activation.digest, match.readings[0].instrument] = match.test.activation
    pools = []
    for (digest, instrument), activation in (active | retired | active).items():
        own = [match for match in found if _belongs(lab, match, activation, instrument)]
        pools.append(_pool(lab, activation, instrument, (digest, instrument) in active, own, past))
    return pools


def _belongs(lab: Lab, match: Match, activation: Activation, instrument: str) -> bool:
    if match.test is None:
        return lab.settings.specification(match.product) in lab.settings.products_using(activation.name)
    if match.test.activation.digest != activation.digest:
        return False
    return not match.readings or match.readings[0].instrument == instrument


def _pool(
    lab: Lab, activation: Activation, instrument: str, is_active: bool, found: list[Match], past: list[Check]
) -> _Pool:
    # Pairs from before a failure was found neither help nor spoil the checks after it.
    starts = {s.product: fixed_after(lab, s) for s in suspensions(lab) if s.instrument == instrument}

    def counts(pair: Pair) -> bool:
        return pair.product not in starts or pair.acquired > starts[pair.product]

    # A spectrum counts once, however often AAS is repeated; but again if its result was wrong and is corrected.
    checked = still_accepted(lab, [pair for check in past for pair in check.pairs])
    used = {measurement for pair in checked for measurement in pair.measurements}
    pairs = []
    exclusions = []
    for match in found:
        if match.pair is None:
            exclusions.append((match.name, match.exclusion))
        elif not counts(match.pair):
            exclusions.append((match.name, "It was measured before the last failure was found, or before its repair."))
        elif used.isdisjoint(match.pair.measurements):
            used.update(match.pair.measurements)
            pairs.append(match.pair)
    pairs.sort(key=lambda pair: pair.acquired)

    own = [check for check in past if (check.digest, check.instrument) == (activation.digest, instrument)]
    told = {exclusion for check in own for exclusion in check.exclusions}
    not_failed = [pair for check in own if not _has_failed(check) for pair in check.pairs]
    earlier = _earlier([pair for pair in still_accepted(lab, not_failed) if counts(pair)])
    products = [
        *lab.settings.products_using(activation.name),
        *(match.test.specification for match in found if match.test),
    ]
    agreement = assess(pairs, lab.settings.margin_for(products), earlier)
    new_exclusions = tuple(exclusion for exclusion in exclusions if exclusion not in told)
    return _Pool(activation, instrument, is_active, tuple(pairs), earlier, new_exclusions, agreement)


def _has_failed(check: Check) -> bool:
    return check.agreement.outcome is Outcome.FAILED


def _earlier(pairs: list[Pair]) -> tuple[Pair, ...]:
    """Enough of the last checks' pairs for any run, of all products or of one, to begin among them."""
    pairs = sorted(pairs, key=lambda pair: pair.acquired)
    kept = set(pairs[1 - RUN :])
    for product in {pair.product for pair in pairs}:
        kept.update([pair for pair in pairs if pair.product == product][1 - IN_A_ROW :])
    return tuple(pair for pair in pairs if pair in kept)


def _has_unseen_pairs(lab: Lab, pool: _Pool) -> bool:
    seen = {pair for check in checks.history(lab.db, pool.activation.digest).values() for pair in check.pairs}
    return not seen.issuperset(pool.pairs)


def _record(lab: Lab, pool: _Pool, user: str, now: datetime) -> tuple[int, Check]:
    activation = pool.activation
    failures = tuple(
        replace(failure, since=right_until(lab, pool.instrument, failure.product, pool.pairs[0].acquired))
        for failure in pool.agreement.failures
    )
    check = Check(
        calibration=activation.name,
        digest=activation.digest,
        instrument=pool.instrument,
        unit=lab.calibration(activation.digest).unit,
        at=now,
        agreement=replace(pool.agreement, failures=failures),
        pairs=pool.pairs,
        earlier=pool.earlier,
        exclusions=pool.exclusions,
        months=tuple(checks.months(lab.db, activation.digest, pool.instrument)),
        suggestions=_suggestions(lab, activation.digest, pool.instrument),
        passed_since=(),
        suspended=bool(failures or holding(lab, activation, pool.instrument)),
        products=tuple(id_key(product.code) for product in lab.settings.products_using(activation.name)),
        found=lab.instrument_time(pool.instrument, now),
    )
    if failures:
        check = _with_batches_at_risk(lab, check)
    number = checks.add(lab.db, check)
    outcome = check.agreement.outcome
    detail = {
        "digest": check.digest,
        "instrument": check.instrument,
        "outcome": outcome,
        "conclusive": check.agreement.conclusive,
        "pairs": len(check.pairs),
    }
    lab.db.audit("calibration checked", activation.name, detail, user)
    queues.publish_later(lab.db, Topic.CHECK, number, mailed=outcome is not Outcome.INSUFFICIENT)
    return number, check


def _with_batches_at_risk(lab: Lab, check: Check) -> Check:
    """Judging them again is what gives them their doubts."""
    starts = [failure.since for failure in check.agreement.failures]
    earliest = None if None in starts else min(start for start in starts if start)
    products = failed_products(lab, check)
    names = []
    at_risk = []
    for passed in judge_again(lab, check.instrument, check.serials, earliest, None):
        test = passed.test
        measured = batches.span(lab.db, test.id)[-1]
        failures = Suspension(0, check, check.instrument, test.product, None, frozenset()).failures
        biases = [failure.bias for failure in failures if is_at_risk(failure, measured)]
        if test.product in products and biases:
            names.append((test.specification.code, test.label))
            at_risk.append(describe(lab, passed, biases))
    return replace(check, passed_since=tuple(names), at_risk=tuple(at_risk))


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
