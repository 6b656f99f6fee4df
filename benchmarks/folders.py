"""A folder of many old files that sends no events, as a share does: python -m benchmarks.folders [FILES]

The old files are empty, and are recorded as processed: the service only ever lists them and reads their status.
"""

import random
import sys
import time

from qcdaemon.service.scanning import stamp_of
from qcdaemon.store import files
from tests.support.processes import running, seconds_to_verdict
from tests.support.sites import fresh_site

WITHOUT_EVENTS = """
from qcdaemon.cli import main
from qcdaemon.service.events import Hints
Hints.renew = lambda self: False
main()
"""
IDLE_SECONDS = 75
VERDICTS = 8


def fill(site, count, a_folder):
    """Returns the latest folder."""
    seen = []
    for number in range(count):
        day = number // a_folder
        folder = site.inbox if a_folder == count else site.inbox / f"{2022 + day // 365}" / f"{day % 365:03}"
        if number % a_folder == 0:
            folder.mkdir(parents=True, exist_ok=True)
        (path := folder / f"DROPS_B{number // 3:06}_1.{number % 3}").touch()
        seen.append((path.relative_to(site.inbox).as_posix(), stamp_of(path.stat()), None))
    with site.lab.db.transaction(site.now):
        files.mark_seen(site.lab.db, str(site.inbox), seen)
    return folder


def measure(name, count, a_folder):
    rng = random.Random(0)
    with fresh_site() as site:
        site.edit("quiet_seconds = 0.0", "quiet_seconds = 3")
        latest = fill(site, count, a_folder)
        with running(site, program=[sys.executable, "-c", WITHOUT_EVENTS]) as service:
            at_start = seconds_to_verdict(site, latest) + 3
            delays = []
            for _ in range(VERDICTS):
                time.sleep(rng.uniform(0, 3))
                delays.append(seconds_to_verdict(site, latest) + 3)
            time.sleep(5)
            cpu = service.cpu_seconds()
            time.sleep(IDLE_SECONDS)
            idle = 100 * (service.cpu_seconds() - cpu) / IDLE_SECONDS
            print(f"{count} files {name}; a verdict, with the quiet period of 3 s:")
            print(f"  from launch {at_start:.1f} s; then {min(delays):.1f}–{max(delays):.1f} s")
            print(f"  idle: {idle:.1f}% of a core; {service.megabytes('VmHWM'):.0f} MB at most", flush=True)


def main(count=255_000):
    measure("in day folders", count, 140)
    measure("in one folder", count, count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
