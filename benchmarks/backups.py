"""Scheduled backups against a whole one, and verdicts meanwhile: python -m benchmarks.backups [FILES]

It needs free space of about four times the files' size: 23 GB for 20,000.
"""

import shutil
import subprocess
import sys
import time
from threading import Event, Thread

from qcdaemon.lab.audit.backups import back_up
from qcdaemon.lab.audit.scheduled_backups import back_up_what_is_new
from qcdaemon.lab.site import Lab
from qcdaemon.service.scoring import score_all
from qcdaemon.store import copying
from tests.support.processes import COMMAND, measured, running, seconds_to_verdict
from tests.support.sites import batches_of, fresh_site, write_real_size

FILES_A_DAY = 690  # 69 GB a year
DAYS = 14
SLOW_DISK = 5e6  # bytes a second


def add_files(site, batches):
    """Their reports are skipped, and the files are then moved away."""
    for spectra in batches:
        write_real_size(site.inbox, spectra)
    score_all(site.lab)
    site.lab.db.run("DELETE FROM to_publish")
    shutil.rmtree(site.inbox)
    site.inbox.mkdir()


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def costs(site, count):
    batches = list(batches_of(site.simulator, count))
    a_day = FILES_A_DAY // 3
    first = len(batches) - (DAYS - 1) * a_day
    days = []

    def scheduled():
        site.wait(days=1)
        back_up_what_is_new(site.lab, site.config, site.lab.settings.backup, site.now, None, lambda: None)

    add_files(site, batches[:first])
    days.append(timed(scheduled))
    for start in range(first, len(batches), a_day):
        add_files(site, batches[start : start + a_day])
        days.append(timed(scheduled))
    site.wait(days=-DAYS)
    whole = timed(lambda: back_up(site.lab, site.config, site.folder / "whole.backup", "benchmark", site.now))
    (site.folder / "whole.backup").unlink()
    data = site.lab.db.path.stat().st_size
    later = sorted(days[1:])
    print(
        f"{count} files of 280 KB, {data / 1e9:.2f} GB; {FILES_A_DAY} new ones before each of the last {DAYS - 1} days"
    )
    print(
        f"  a whole backup: {whole:.1f} s; a day's: {later[len(later) // 2]:.2f} s (median), {later[-1]:.2f} s (worst)"
    )
    print(f"  that is {later[len(later) // 2] / whole:.3f} and {later[-1] / whole:.3f} of the whole one's time")
    print(f"  {DAYS} scheduled backups hold {size_of(site.folder / 'backups') / data:.3f} times the data", flush=True)


def delays_during(site, name, is_running):
    delays = []
    while is_running() or not delays:
        delays.append(seconds_to_verdict(site))
        time.sleep(0.3)
    print(f"  {name}: {len(delays)} verdicts, the slowest in {max(delays):.2f} s", flush=True)


def slowly_backed_up(site, stop):
    """Every write to the copy waits as long as a slow disk would take."""
    insert = copying._insert

    def slow_insert(copy, table, rows):
        if stop.wait(sum(len(row["bytes"]) for row in rows) / SLOW_DISK if table == "content" else 0):
            raise SystemExit
        insert(copy, table, rows)

    copying._insert = slow_insert
    with Lab(site.lab.settings) as lab:
        back_up(lab, site.config, site.folder / "slow.backup", "benchmark", site.now)


def latency(site):
    print("from a batch's last file to its verdict, less the quiet period")
    backups = sorted(site.folder.glob("backups/*.backup"))
    site.edit('[backup]\nfolder = "backups"\n', "")
    with running(site):
        seconds_to_verdict(site)
        until = time.monotonic() + 10
        delays_during(site, "with nothing else", lambda: time.monotonic() < until)
        for arguments in (
            ("backup", site.folder / "whole.backup"),
            ("audit", "verify"),
            ("export", site.folder / "all.xlsx"),
        ):
            command = [*COMMAND, *map(str, arguments), "--config", str(site.config)]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                delays_during(site, f"during {arguments[0]}", lambda process=process: process.poll() is None)
            assert process.returncode == 0
        (site.folder / "whole.backup").unlink()
        stop, until = Event(), time.monotonic() + 20
        (slow := Thread(target=slowly_backed_up, args=(site, stop))).start()
        delays_during(site, f"during a backup at {SLOW_DISK / 1e6:g} MB/s", lambda: time.monotonic() < until)
        stop.set()
        slow.join()
        head = site.lab.db.value("SELECT max(id) FROM audit WHERE action = 'backup made'")
        site.lab.db.run("DELETE FROM backup_part")
        site.edit("", '[backup]\nfolder = "again"\n')
        sql = "SELECT 1 FROM audit WHERE id > ? AND action = 'backup made'"
        delays_during(site, "during the service's own first backup", lambda: not site.lab.db.row(sql, head))
    shutil.rmtree(site.folder / "again")
    seconds = timed(lambda: measured("restore", backups[-1], "--config", site.folder / "new" / "qcdaemon.toml"))
    print(f"restoring the last scheduled backup: {seconds:.0f} s")


def main(count=20_000):
    with fresh_site(days_old=2) as site:
        site.edit("", '[backup]\nfolder = "backups"\n')
        costs(site, count)
        latency(site)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
