"""The trends of each instrument's health, and the one warning that each sign gets."""

import json
from collections.abc import Container, Iterator, Sequence
from datetime import datetime
from statistics import median

from qcdaemon.lab.calibrations.health_days import CHARTED_DAYS, update_health_days
from qcdaemon.lab.calibrations.suspensions import in_use
from qcdaemon.lab.site import Lab
from qcdaemon.records.controls import Maintenance
from qcdaemon.records.instrument_health import HealthTrend, Sign, SignTrend
from qcdaemon.reporting.instrument_health import health_notice, warning_text
from qcdaemon.store import controls, health_days, memos, notices

FIRST_DAYS = 5  # whose energy counts as full
RECOVERED = 0.8  # of the level. A sign that hovers at its level is still the same warning.


def health_trends(lab: Lab) -> list[HealthTrend]:
    """As the service last worked them out."""
    trends = []
    every_maintenance = controls.maintenance(lab.db)
    for activation, instrument in in_use(lab):
        maintenance = tuple(event for event in every_maintenance if event.instrument == instrument)
        signs = tuple(_sign_trends(lab, activation.digest, instrument))
        warnings = _warnings(signs, maintenance, _told(lab, instrument, maintenance))
        trends.append(HealthTrend(activation.name, instrument, signs, maintenance, warnings))
    return trends


def health_warnings(lab: Lab) -> dict[str, str]:
    """By instrument: what is wrong, and the remedy."""
    found = _by_instrument(health_trends(lab))
    return {name: " ".join(map(warning_text, signs.values())) for name, signs in found.items() if signs}


def watch_health(lab: Lab, now: datetime) -> None:
    """A sign is mailed once, and not again until it has recovered or maintenance is recorded."""
    update_health_days(lab, now)
    trends = health_trends(lab)
    maintenance = {trend.instrument: trend.maintenance for trend in trends}
    for instrument, warnings in _by_instrument(trends).items():
        told = _told(lab, instrument, maintenance[instrument])
        if told == warnings.keys():
            continue
        with lab.db.transaction(now):
            memos.put(lab.db, _told_key(instrument, maintenance[instrument]), json.dumps(list(warnings)))
            if new := [warning for sign, warning in warnings.items() if sign not in told]:
                notice = health_notice(instrument, new)
                notices.add(lab.db, "health", notice)
                lab.db.audit("instrument needs care", instrument, notice.summary)


def _sign_trends(lab: Lab, digest: str, instrument: str) -> Iterator[SignTrend]:
    """Of the spectrometer that now has the instrument's name."""
    days = health_days.latest(lab.db, digest, instrument, CHARTED_DAYS)
    if not days:
        return
    last = days[-1]
    energies = health_days.first_energies(lab.db, digest, instrument, last.serial, FIRST_DAYS)
    for sign in Sign:
        own = [day for day in days if sign in day.values and day.serial == last.serial]
        scale = median(energies) if sign is Sign.ENERGY and energies else 1.0
        if own and sign in last.levels:
            values = tuple(day.values[sign] / scale for day in own)
            yield SignTrend(sign, tuple(day.measured for day in own), values, last.levels[sign])


def _warnings(
    signs: Sequence[SignTrend], maintenance: Sequence[Maintenance], told: Container[Sign]
) -> tuple[SignTrend, ...]:
    found = {}
    for trend in signs:
        if maintenance and trend.times[-1] <= maintenance[-1].time:
            continue
        if _reaches(trend, RECOVERED if trend.sign in told else 1.0):
            found[trend.sign] = trend
    if Sign.ENERGY in found:
        found.pop(Sign.NOISE, None)  # the lost light is its cause
    return tuple(found.values())


def _reaches(trend: SignTrend, share_of_level: float) -> bool:
    if trend.sign is Sign.ENERGY:
        return trend.values[-1] * share_of_level <= trend.level
    return abs(trend.values[-1]) >= share_of_level * trend.level


def _by_instrument(trends: Sequence[HealthTrend]) -> dict[str, dict[Sign, SignTrend]]:
    """Two calibrations on one instrument see the same fault."""
    found: dict[str, dict[Sign, SignTrend]] = {trend.instrument: {} for trend in trends}
    for trend in trends:
        found[trend.instrument] |= {warning.sign: warning for warning in trend.warnings}
    return found


def _told(lab: Lab, instrument: str, maintenance: Sequence[Maintenance]) -> set[Sign]:
    return {Sign(sign) for sign in json.loads(memos.get(lab.db, _told_key(instrument, maintenance)) or "[]")}


def _told_key(instrument: str, maintenance: Sequence[Maintenance]) -> str:
    return f"health warned {instrument} after maintenance {len(maintenance)}"
