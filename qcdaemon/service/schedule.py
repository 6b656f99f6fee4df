"""The check, the digest and the backup, on APScheduler's triggers in the site's time zone.

The database, not a scheduler's memory, knows which periods are done. So a run missed during downtime happens once at
the next start, and a local time that occurs twice, or a clock put back, does not repeat one.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from zoneinfo import ZoneInfo

from apscheduler.triggers.cron import CronTrigger

from qcdaemon.config import read_schedule
from qcdaemon.lab.audit.scheduled_backups import back_up_what_is_new
from qcdaemon.lab.calibrations.checking import run_checks
from qcdaemon.lab.calibrations.health_trends import watch_health
from qcdaemon.lab.calibrations.suspensions import warn_of_overdue
from qcdaemon.lab.outgoing.weekly_digest import send_weekly_digest
from qcdaemon.lab.site import Lab
from qcdaemon.store import checks
from qcdaemon.store.database import SERVICE


def run_due(lab: Lab, now: datetime) -> None:
    if day := _due(lab, "check", lab.settings.checks.schedule, now):
        run_checks(lab, SERVICE, now, day)
    warn_of_overdue(lab, now)
    watch_health(lab, now)
    if day := _due(lab, "digest", lab.settings.checks.digest, now):
        send_weekly_digest(lab, now, day)


def back_up_if_due(lab: Lab, config: Path, now: datetime, progress: Callable[[], None] = lambda: None) -> None:
    if (backup := lab.settings.backup) and (day := _due(lab, "backup", backup.schedule, now)):
        back_up_what_is_new(lab, config, backup, now, day, progress)


def _due(lab: Lab, job: str, schedule: str, now: datetime) -> str | None:
    """The local date of the latest scheduled time, if that run is still to be done."""
    began, zone = checks.first_activated(lab.db), lab.settings.site.zone
    latest = _latest(schedule, zone, now.astimezone(UTC).replace(second=0, microsecond=0))
    day = latest.astimezone(zone).date().isoformat()
    return day if began and began < latest and not checks.period_is_done(lab.db, job, day) else None


@lru_cache(maxsize=8)
def _latest(schedule: str, zone: ZoneInfo, minute: datetime) -> datetime:
    days, hour, at_minute = read_schedule(schedule)
    trigger = CronTrigger(day_of_week=days, hour=hour, minute=at_minute, timezone=zone)
    starts = (minute - timedelta(hours=12 * back) for back in range(32))
    times = (trigger.get_next_fire_time(None, start).astimezone(UTC) for start in starts)
    return max(time for time in times if time <= minute)
