"""A report's HTML as a PDF. This needs the optional extra `pdf`."""

import html
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from qcdaemon.records.errors import Refusal
from qcdaemon.reporting.rendering import asset

MOST_SECONDS = 20
NOT_INSTALLED = "PDF needs an optional extra. Have IT install qcdaemon[pdf], as the manual describes."
_DRAWING = Path(__file__).with_name("pdf_drawing.py")
_PHONE_LAYOUT = b"@media (max-width: 620px)"


def can_draw_pdf() -> bool:
    return find_spec("plutoprint") is not None


def as_pdf(page: bytes) -> bytes:
    """It is drawn by a process of its own, so that a crash or a hang in that native code cannot stop the service."""
    if not can_draw_pdf():
        raise Refusal(NOT_INSTALLED)
    # Stored reports hold their own stylesheet, whose phone layout would apply to A4 and hide columns.
    head, end_of_style, body = page.partition(b"</style>")
    if end_of_style:
        head = head.replace(_PHONE_LAYOUT, b"@media (max-width: 1px)") + asset("pdf.css").encode() + _footer(head)
    command = [sys.executable, "-P", str(_DRAWING)]
    try:
        drawn = subprocess.run(command, input=head + end_of_style + body, capture_output=True, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise Refusal(f"the PDF was not drawn within {MOST_SECONDS} s. Use the HTML report, or try again.") from None
    if drawn.returncode or not drawn.stdout.startswith(b"%PDF"):
        cause = drawn.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"status {drawn.returncode}"
        raise Refusal(
            f"the PDF could not be drawn ({cause[:200]}). Use the HTML report, and tell IT.",
            hint="Run `qcdaemon doctor`.",
        )
    return drawn.stdout


def _footer(head: bytes) -> bytes:
    """Each sheet names its report. Every letter is escaped, since the title holds users' text."""
    found = re.search(r"<title>(.*?)</title>", head.decode(errors="replace"), re.DOTALL)
    title = html.unescape(found[1]) if found else ""
    escaped = "".join(f"\\{ord(letter):06x}" for letter in title[:100])
    return f'@page {{ @bottom-left {{ content: "{escaped}"; font: 9px sans-serif; color: #5a6572; }} }}'.encode()
