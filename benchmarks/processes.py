"""Timing the command as users run it. These benchmarks read Linux's process figures."""

import os
import subprocess
import sys
import time

COMMAND = [sys.executable, "-m", "qcdaemon"]


def measured(*arguments):
    """Seconds, and the peak of memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, arguments
    return time.perf_counter() - started, usage.ru_maxrss / 1024
