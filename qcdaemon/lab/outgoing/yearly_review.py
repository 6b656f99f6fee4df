"""The yearly review: gathering one product's record over a period."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import date, datetime, time, timedelta, tzinfo

from qcdaemon.lab.outgoing.specification_changes import calibration_names, changes_of
from qcdaemon.lab.site import Lab
from qcdaemon.quality.capability import counted_results, failures, series_of
from qcdaemon.records.batches import Activation
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.spectra import id_key
from qcdaemon.records.yearly_review import (
    ControlRuns,
    Invalidations,
    Judged,
    OosTest,
    Period,
    SettingsVersion,
    Share,
    YearlyReview,
)
from qcdaemon.reporting.yearly_review import render_review
from qcdaemon.store import audit, calibrations, checks, controls, periods

_DAY = timedelta(days=1)
_YEARS = range(1900, 9999)


def yearly_review_page(
    lab: Lab, product: str, now: datetime, first: date | None = None, last: date | None = None
) -> str:
    return render_review(yearly_review(lab, product, now, first, last), lab.letterhead())


def yearly_review(
    lab: Lab, product: str, now: datetime, first: date | None = None, last: date | None = None
) -> YearlyReview:
    """`last` defaults to today, and `first` to the start of the twelve months that end with it."""
    zone = lab.settings.site.zone
    period = period_of(first, last or now.astimezone(zone).date(), zone)
    key = id_key(product)
    versions = audit.settings_versions(lab.db)
    code, name = _code_and_name(lab, product, versions)

    judgements = periods.judgements(lab.db, key, period)
    awaiting = periods.awaiting_review(lab.db, key, period)
    oos = _oos_tests(lab, judgements, awaiting)

    used = {judged.activation for own in judgements.values() for judged in own}
    activations = _activations(lab, calibration_names(versions, key, period), used, period)
    names = {activation.digest: activation.name for activation in activations}
    runs = _control_runs(lab, names, period)
    lifts = {lift for digest in names for lift in checks.lifts(lab.db, digest) if lift.at in period}
    return YearlyReview(
        code=code,
        name=name,
        period=period,
        at=now,
        tests=tuple(own[-1] for own in judgements.values()),
        awaiting_review=len(awaiting),
        series=tuple(series_of(judged for own in judgements.values() for judged in counted_results(own))),
        oos=tuple(oos),
        invalidations=_invalidations(lab, key, period, len(judgements), oos),
        controls=tuple(runs),
        maintenance=tuple(work for work in controls.maintenance(lab.db) if work.time in period),
        checks=tuple(check for check in checks.between(lab.db, period.start, period.end) if check.digest in names),
        lifts=tuple(sorted(lifts, key=lambda lift: lift.at)),
        activations=tuple(activations),
        changes=tuple(change for change in changes_of(versions, key) if change.at in period),
    )


def period_of(first: date | None, last: date, zone: tzinfo) -> Period:
    for day in (first, last):
        if day and day.year not in _YEARS:
            raise Refusal(f"{day} is too far from today. Check its year.")
    first = first or _a_year_before(last + _DAY)
    if first > last:
        raise Refusal(f"the period would begin on {first}, after its end on {last}. Give the earlier date first.")
    return Period(first, last, datetime.combine(first, time(), zone), datetime.combine(last + _DAY, time(), zone))


def _a_year_before(day: date) -> date:
    if (day.month, day.day) == (2, 29):
        return date(day.year - 1, 3, 1)
    return day.replace(year=day.year - 1)


def _code_and_name(lab: Lab, product: str, versions: Sequence[SettingsVersion]) -> tuple[str, str]:
    """A product that has left the settings can still be reviewed."""
    if specification := lab.settings.specification(product):
        return specification.code, specification.name
    for version in reversed(versions):
        if former := version.products.get(id_key(product)):
            return str(former["code"]), str(former.get("name", former["code"]))
    codes = ", ".join(known.code for known in lab.settings.product)
    raise NotFound(f'there is no product "{product}". The settings name: {codes}.')


def _oos_tests(lab: Lab, judgements: Mapping[int, Sequence[Judged]], awaiting: Collection[int]) -> list[OosTest]:
    failed = {test: found for test, own in judgements.items() if (found := failures(own))}
    signatures = periods.signatures_on(lab.db, failed)
    return [
        OosTest(tuple(found), judgements[test][-1], tuple(signatures.get(test, ())), test in awaiting)
        for test, found in failed.items()
    ]


def _invalidations(lab: Lab, product: str, period: Period, tests: int, oos: Sequence[OosTest]) -> Invalidations:
    counts = periods.invalidated_counts(lab.db, product, period)
    return Invalidations(
        tests=Share(len(counts), tests),
        measurements=Share(sum(counts.values()), periods.measurement_count(lab.db, product, period)),
        oos_tests=Share(sum(test.outcome.test in counts for test in oos), len(oos)),
    )


def _activations(lab: Lab, names: Collection[str], used: Collection[int], period: Period) -> list[Activation]:
    """Under these names, those in force when the period began and those made in it; and any that its tests `used`."""
    keys = {id_key(name) for name in names}
    at_start = calibrations.active(lab.db, before=period.start).values()
    found = []
    for activation in calibrations.activations(lab.db):
        was_in_force = activation in at_start or activation.signature.at in period
        if activation.id in used or (was_in_force and id_key(activation.name) in keys):
            found.append(activation)
    return found


def _control_runs(lab: Lab, names: Mapping[str, str], period: Period) -> list[ControlRuns]:
    """`names` is by digest."""
    signatures = controls.run_invalidations(lab.db, period.start, period.end)
    groups = defaultdict(list)
    for run in controls.runs_between(lab.db, period.start, period.end):
        if run.digest in names:
            groups[run.digest, run.instrument].append(run)
    found = []
    for (digest, instrument), runs in groups.items():
        invalidated_by = {run.id: signatures[run.id] for run in runs if run.id in signatures}
        found.append(ControlRuns(names[digest], digest, instrument, tuple(runs), invalidated_by))
    return found
