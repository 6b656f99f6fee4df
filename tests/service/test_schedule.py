from datetime import UTC, datetime, timedelta

import pytest

from qcdaemon.service.schedule import back_up_if_due, run_due
from qcdaemon.store import checks


@pytest.fixture
def since_january(bare_site, qcal):
    bare_site.simulator.clock = datetime(2026, 1, 5, 8, tzinfo=UTC)
    bare_site.activate(qcal)
    return bare_site


def check_times(site, *times):
    for time in times:
        run_due(site.lab, time)
    return [check.at for check in reversed(checks.history(site.lab.db).values())]


def test_a_check_missed_in_downtime_runs_once_and_a_clock_put_back_does_not_repeat_it(since_january):
    monday = datetime(2026, 1, 12, 5, tzinfo=UTC)  # 06:00 in Berlin
    later = monday + timedelta(days=23)
    times = (
        monday - timedelta(minutes=1),
        monday,
        later,
        later + timedelta(hours=1),
        monday + timedelta(hours=1),
        later,
    )
    assert check_times(since_january, *times) == [monday, later]


@pytest.mark.parametrize("sunday", [datetime(2026, 3, 29, tzinfo=UTC), datetime(2026, 10, 25, tzinfo=UTC)])
def test_a_clock_change_neither_doubles_nor_skips_a_check(since_january, sunday):
    since_january.edit('schedule = "mon 06:00"', 'schedule = "sun 02:30"')
    times = check_times(since_january, *(sunday + timedelta(minutes=10 * step) for step in range(-12, 160)))
    assert len(times) == 2 and sunday < times[1] <= sunday + timedelta(hours=1.5)  # the first is the week before's


def test_scheduled_backups_keep_the_latest_few(site):
    site.edit("", '[backup]\nfolder = "backups"\nkeep = 2\n')
    for _ in range(8):
        site.wait(hours=12)
        back_up_if_due(site.lab, site.config, site.now)
    assert (
        len(list(site.folder.glob("backups/*.backup"))) == 2 and len(site.records("audit", "list", "backup made")) == 4
    )
