"""Timing the command as users run it. These benchmarks read Linux's process figures."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from qcdaemon.records.system import now
from tests.support.site import eventually
from tests.support.sites import write_real_size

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


def running(site, **options):
    site.wait_for_quiet_files()
    return launched(site.config, **options)


@contextmanager
def launched(config, program=COMMAND, **options):
    """The service as a process of its own, stopped as systemd would stop it."""
    options = {
        "stderr": subprocess.DEVNULL,
        "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        **options,
    }
    with Running([*program, "run", "--config", str(config)], **options) as service:
        try:
            yield service
        finally:
            service.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))


def seconds_to_verdict(site, folder=None):
    """At a running service: from the last file of a new batch, less the quiet period."""
    last = site.lab.db.value("SELECT max(id) FROM judgement") or 0
    site.simulator.clock = now()
    site.simulator.interval = timedelta(milliseconds=10)
    spectra = site.simulator.measure(f"DROPS_N{last}X_1", site.simulator.lot("DROPS"))
    write_real_size(folder or site.inbox, spectra)
    written = time.perf_counter()
    eventually(lambda: (site.lab.db.value("SELECT max(id) FROM judgement") or 0) > last, 300)
    return time.perf_counter() - written - site.lab.settings.instrument[0].quiet_seconds
