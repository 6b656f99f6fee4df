"""A workbook's cells as text. A child process reads them: one stray cell can make calamine abort for lack of memory."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from qcdaemon.formats.children import ChildFailed, run_in_child
from qcdaemon.records.errors import Refusal

SECONDS = 20
SECONDS_PER_MB = 2
_READING = Path(__file__).with_name("workbook_reading.py")

NumberedRows = Iterator[tuple[int, list[str]]]


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_sheets(data: bytes, corner_only: bool = False) -> Iterator[tuple[str, NumberedRows]]:
    """Each sheet's name and rows. The top left corner of an .xlsx can be read even if there are cells far from it."""
    seconds = SECONDS + SECONDS_PER_MB * len(data) / 2**20
    try:
        output = run_in_child(_READING, data, seconds, "corner" if corner_only else "whole")
    except ChildFailed as cause:
        raise Refusal(
            f"the workbook cannot be read ({cause}). It may be damaged, be too large, or have cells far outside its "
            "table. Copy the table alone to a new .xlsx, or save it as CSV."
        ) from None
    for sheet in output.split(b"\f")[1:]:
        lines = map(json.loads, io.BytesIO(sheet))
        yield next(lines), lines
