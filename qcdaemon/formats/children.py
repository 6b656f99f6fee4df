"""Native code runs in a process of its own, so that its crash or hang cannot stop the service."""

import subprocess
import sys
from pathlib import Path


class ChildFailed(Exception):
    """The message is the cause, in a few words."""


def run_in_child(program: Path, data: bytes, seconds: float, *arguments: str) -> bytes:
    """What the Python program writes when it is given `data` on its standard input."""
    command = [sys.executable, "-P", str(program), *arguments]
    try:
        child = subprocess.run(command, input=data, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise ChildFailed(f"it took over {seconds:.0f} s") from None
    if child.returncode == 0:
        return child.stdout
    errors = child.stderr.decode(errors="replace").strip()
    if "MemoryError" in errors or "memory allocation" in errors:  # Python's words, and Rust's
        raise ChildFailed("it needs too much memory")
    raise ChildFailed(errors.rpartition("\n")[2][:200] or f"status {child.returncode}")
