"""Timing the command as users run it. These benchmarks read Linux's process figures."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

COMMAND = [sys.executable, "-m", "qcdaemon"]


def measured(*arguments):
    """Seconds, and the peak of memory in MB, which is at least this process's own."""
    started = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024


class Running(subprocess.Popen):
    def megabytes(self, field="VmRSS"):
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextmanager
def running(site, **options):
    """The service as a process of its own, stopped as systemd would stop it."""
    site.wait_for_quiet_files()
    with Running(
        [*COMMAND, "run", "--config", str(site.config)], **{"stderr": subprocess.DEVNULL, **options}
    ) as service:
        try:
            yield service
        finally:
            service.terminate()
