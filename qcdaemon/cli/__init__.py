"""Parse arguments, call, print. Each command imports what it needs when it runs, so that --help answers at once."""

import io
import sys
import warnings

from qcdaemon.cli import (
    actions,
    calibrations,
    controls,
    demo,
    doubts,
    method_validations,
    plans,
    records,
    references,
    settings,
    site,
    spectra,
    users,
    yearly_review,
)
from qcdaemon.cli.base import cli

__all__ = [
    "actions",
    "calibrations",
    "controls",
    "demo",
    "doubts",
    "main",
    "method_validations",
    "plans",
    "records",
    "references",
    "settings",
    "site",
    "spectra",
    "users",
    "yearly_review",
]


def main() -> None:
    warnings.filterwarnings("ignore", category=SyntaxWarning)  # from a docstring in brukeropus, on Python 3.12+
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # a pipe on Windows has no cm⁻¹
    cli(prog_name="qcdaemon")
