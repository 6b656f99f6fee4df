"""A workbook's cells as text. calamine gives the values, and openpyxl the number formats that change their meaning."""

import io
import re
import warnings
import zipfile
from typing import Any

from qcdaemon.records.errors import Refusal

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CELLS = 30_000_000
_LITERAL = re.compile(r'"[^"]*"|\\.')
# 9 and 10 are Excel's own percent formats.
_MAY_CHANGE_MEANING = re.compile(rb'numFmtId="(9|10)"|formatCode="([^"]*%|[^".#]*0[";])')

Sheet = list[list[str]]


def read_sheets(data: bytes) -> dict[str, Sheet]:
    from python_calamine import CalamineWorkbook

    try:
        has_formats = False
        if data.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            _require_modest(archive)
            has_formats = _has_formats(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: _cells(book, name) for name in book.sheet_names}
        if has_formats:
            _apply_formats(data, sheets)
    except (Refusal, KeyboardInterrupt):
        raise
    except BaseException as error:  # calamine reports some damage as a Rust panic, which is no Exception
        raise Refusal(f"the workbook cannot be read ({error}). Open it in Excel and save it again.") from None
    return sheets


def _require_modest(book: zipfile.ZipFile) -> None:
    """calamine fills the whole rectangle up to the farthest cell, so one stray cell can exhaust memory."""
    if sum(member.file_size for member in book.infolist()) > MAX_UNPACKED_BYTES:
        raise Refusal(f"the workbook unpacks to over {MAX_UNPACKED_BYTES >> 20} MB. Save the table alone.")
    for name in book.namelist():
        if "worksheets/" in name:
            height = width = 0
            for cell in re.finditer(rb"\br=[\"']([A-Za-z]*)(\d+)", book.read(name)):
                height, width = max(height, int(cell[2])), max(width, 26 ** len(cell[1]) // 3)
            if height * width > MAX_CELLS:
                raise Refusal("a sheet has cells far outside its table. Copy the table alone to a new workbook.")


def _cells(book: Any, name: str) -> Sheet:
    """A cell that is merged down over several rows belongs to each of them."""
    from python_calamine import MergedCellsNotSupported

    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    try:
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        merged = []
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(row):
                row[column] = rows[top][column]
    return rows


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(getattr(cell, "value", cell))  # an error's value is its text, such as #N/A
    if cell.is_integer():
        return f"{cell:.0f}"  # id 1001 arrives as 1001.0
    return repr(cell)


def _has_formats(book: zipfile.ZipFile) -> bool:
    """openpyxl is slow, so it reads only the workbooks that need it."""
    return "xl/styles.xml" in book.namelist() and bool(_MAY_CHANGE_MEANING.search(book.read("xl/styles.xml")))


def _apply_formats(data: bytes, sheets: dict[str, Sheet]) -> None:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about features that it would lose on saving
        for sheet in load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record them wrongly
            for row in sheet.iter_rows():
                for cell in row:
                    if type(cell.value) in (int, float) and (shown := _shown(cell.value, cell.number_format)):
                        sheets[sheet.title][cell.row - 1][cell.column - 1] = shown


def _shown(number: float, number_format: str) -> str:
    """A percentage, or an id such as 024011 or B-024011. Empty for any other format: numbers are never rounded."""
    pattern = number_format.partition(";")[0]
    bare = _LITERAL.sub("", pattern)
    if "%" in bare:
        return f"{number * 100:.12g}%"
    if not (re.fullmatch(r"[0 -]+", bare) and pattern.endswith("0") and number >= 0 and number == int(number)):
        return ""
    digits = f"{number:.0f}".zfill(bare.count("0"))
    extra = len(digits) - bare.count("0")
    places = iter([digits[: extra + 1], *digits[extra + 1 :]])  # the first place takes the digits left over
    parts = re.findall(rf"{_LITERAL.pattern}|.", pattern)
    return "".join(next(places) if part == "0" else part.strip('"\\') for part in parts)
