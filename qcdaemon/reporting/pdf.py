"""A report's HTML as a PDF. This needs the optional extra `pdf`."""

import html
import re
from importlib.util import find_spec
from pathlib import Path

from qcdaemon.formats.children import ChildFailed, run_in_child
from qcdaemon.records.errors import Refusal
from qcdaemon.reporting.rendering import asset

MOST_SECONDS = 20
NOT_INSTALLED = "PDF needs an optional extra. Have IT install qcdaemon[pdf], as the manual describes."
_DRAWING = Path(__file__).with_name("pdf_drawing.py")
_PHONE_LAYOUT = b"@media (max-width: 620px)"


def can_draw_pdf() -> bool:
    return find_spec("plutoprint") is not None


def as_pdf(page: bytes) -> bytes:
    if not can_draw_pdf():
        raise Refusal(NOT_INSTALLED)
    # Stored reports hold their own stylesheet, whose phone layout would apply to A4 and hide columns.
    head, end_of_style, body = page.partition(b"</style>")
    if end_of_style:
        head = head.replace(_PHONE_LAYOUT, b"@media (max-width: 1px)") + asset("pdf.css").encode() + _footer(head)
    try:
        drawn = run_in_child(_DRAWING, head + end_of_style + body, MOST_SECONDS)
        if not drawn.startswith(b"%PDF"):
            raise ChildFailed("the result is not a PDF")
    except ChildFailed as cause:
        raise Refusal(
            f"the PDF could not be drawn ({cause}). Use the HTML report, and tell IT.", hint="Run `qcdaemon doctor`."
        ) from None
    return drawn


def _footer(head: bytes) -> bytes:
    """Each sheet names its report. Every letter is escaped, since the title holds users' text."""
    found = re.search(r"<title>(.*?)</title>", head.decode(errors="replace"), re.DOTALL)
    title = html.unescape(found[1]) if found else ""
    escaped = "".join(f"\\{ord(letter):06x}" for letter in title[:100])
    return f'@page {{ @bottom-left {{ content: "{escaped}"; font: 9px sans-serif; color: #5a6572; }} }}'.encode()
