"""The program that `workbooks.read_sheets` runs: a workbook on standard input, its cells on standard output.

Each sheet is a form feed and lines of JSON: its name, then [number, cells] for each row that is not empty.
calamine gives the values. It does not give the number formats that change their meaning, so other libraries do.
"""

import io
import json
import re
import sys
import zipfile
from contextlib import suppress
from typing import Any

MAX_MEMORY = 2**30
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CELLS = 5_000_000
MAX_OUTPUT_BYTES = 160 * 2**20
CORNER_ROWS = 20_000
CORNER_COLUMNS = 100
_LITERAL = re.compile(r'"[^"]*"|\\.')
# 9 and 10 are Excel's own percent formats.
_MAY_CHANGE_MEANING = re.compile(rb'numFmtId="(9|10)"|formatCode="([^"]*%|[^".#]*0[";])')

Sheet = list[list[str]]


def main() -> None:
    _limit_memory()
    sys.modules["numpy"] = None  # type: ignore[assignment]  # openpyxl would load it, and its threads need much memory
    data = sys.stdin.buffer.read()
    _write(_corners(data) if sys.argv[1] == "corner" else _sheets(data))


def _limit_memory() -> None:
    """Windows has no such limit, and macOS refuses it. There too, only this process fails."""
    if sys.platform != "win32":
        import resource

        with suppress(OSError, ValueError):  # also if the limit is lower already
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))


def _write(sheets: dict[str, Sheet]) -> None:
    size = 0
    for name, rows in sheets.items():
        sys.stdout.buffer.write(f"\f{json.dumps(name)}\n".encode())
        for number, cells in enumerate(rows, 1):
            if any(cells):
                size += sys.stdout.buffer.write(f"{json.dumps([number, cells])}\n".encode())
            if size > MAX_OUTPUT_BYTES:
                sys.exit(f"it holds over {MAX_OUTPUT_BYTES >> 20} MB of text")


def _sheets(data: bytes) -> dict[str, Sheet]:
    if not data.startswith(b"PK"):
        sheets = _values(data)
        _apply_xls_formats(data, sheets)
        return sheets
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        sys.exit(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
    if {"content.xml", "xl/workbook.bin"} & {*archive.namelist()}:  # calamine alone would read their 2% as 0.02
        sys.exit(".ods and .xlsb are not read; .xlsx and .xls are")
    sheets = _values(data)
    # openpyxl is slow, so it reads only the workbooks that need it.
    if "xl/styles.xml" in archive.namelist() and _MAY_CHANGE_MEANING.search(archive.read("xl/styles.xml")):
        _apply_xlsx_formats(data, sheets)
    return sheets


def _values(data: bytes) -> dict[str, Sheet]:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {}
    count = 0
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        last_row, last_column = sheet.end or (0, 0)
        count += (last_row + 1) * (last_column + 1)
        if count > MAX_CELLS:
            sys.exit(f"it spans over {MAX_CELLS:,} cells")
        sheets[name] = _cells(sheet)
    return sheets


def _cells(sheet: Any) -> Sheet:
    """A cell that is merged down over several rows belongs to each of them."""
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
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


def _corners(data: bytes) -> dict[str, Sheet]:
    sheets = {}
    for sheet in _xlsx_sheets(data):
        rows = sheet.iter_rows(max_row=CORNER_ROWS, max_col=CORNER_COLUMNS)
        sheets[sheet.title] = [
            [_shown(cell.value, cell.number_format) or _text(cell.value) for cell in row if cell.value is not None]
            for row in rows
        ]
    return sheets


def _xlsx_sheets(data: bytes) -> Any:
    from openpyxl import load_workbook

    return load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets


def _apply_xlsx_formats(data: bytes, sheets: dict[str, Sheet]) -> None:
    for sheet in _xlsx_sheets(data):
        sheet.reset_dimensions()  # some programs record them wrongly
        for row in sheet.iter_rows():
            for cell in row:
                if shown := _shown(cell.value, cell.number_format):
                    sheets[sheet.title][cell.row - 1][cell.column - 1] = shown


def _apply_xls_formats(data: bytes, sheets: dict[str, Sheet]) -> None:
    import xlrd  # type: ignore[import-untyped]

    book = xlrd.open_workbook(file_contents=data, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    for sheet in book.sheets():
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype == xlrd.XL_CELL_NUMBER:
                    number_format = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
                    if shown := _shown(cell.value, number_format or ""):
                        sheets[sheet.name][row][column] = shown


def _shown(number: object, number_format: str) -> str:
    """A percentage, or an id such as 024011 or B-024011. Empty for any other format: numbers are never rounded."""
    if isinstance(number, bool) or not isinstance(number, int | float):
        return ""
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


if __name__ == "__main__":
    main()
