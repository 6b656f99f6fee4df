"""Building calibrations in a process of their own, at low priority, so that scoring never waits for the interpreter."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from qcdaemon.lab.plans.builds import end_build, run_build
from qcdaemon.lab.site import Lab
from qcdaemon.records.system import now
from qcdaemon.service.workers import Steps
from qcdaemon.store import plans

PAUSE_SECONDS = 0.5


def build_requested(lab: Lab, config: Path) -> Steps:
    """One at a time. A build that a stop cuts short begins again at the next start."""
    while True:
        if request := plans.next_build(lab.db):
            command = [sys.executable, "-P", "-m", __name__, str(config), str(request.id)]
            low_priority = getattr(subprocess, "IDLE_PRIORITY_CLASS", 0)  # on Windows
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, creationflags=low_priority) as process:
                try:
                    while process.poll() is None:
                        yield PAUSE_SECONDS
                    yield PAUSE_SECONDS  # a stop of the service may have reached the process first
                finally:
                    process.kill()
            error = f"The build stopped with code {process.returncode}. Try again; if it lasts, have IT read the log."
            end_build(lab, request, None, error, now())
        yield PAUSE_SECONDS


def main(config: str, number: str) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.nice(19)
    with Lab.open(Path(config)) as lab:
        run_build(lab, plans.build(lab.db, int(number)), now)


if __name__ == "__main__":
    main(*sys.argv[1:])
