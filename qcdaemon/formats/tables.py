"""CSV and Excel files as rows of text, however they were saved."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from qcdaemon.formats.workbooks import read_sheets
from qcdaemon.records.errors import Refusal

HEADER_SEARCH_ROWS = 60
SEPARATORS = ("\t", ";", ",", "|", " ")
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]
    width: int  # with the empty cells at its end

    def cell(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """The rows that are not empty: those above the first recognised row, that row, and those below it."""

    above: list[Row]
    first: Row
    below: list[Row]
    separator: str  # empty for a workbook
    sheet: str  # its name; empty for text


def read_table(data: bytes, recognise: Callable[[Row], bool], expected: str) -> Table:
    """The sheet, or the reading of the text, in which `recognise` accepts an early row (usually the header)."""
    tables = read_tables(data, recognise, expected)
    require_one(tables)
    return tables[0]


def require_one(tables: Sequence[Table]) -> None:
    if len(tables) > 1:
        raise Refusal(f"{len(tables)} sheets each hold such a table. Save them as separate files.")


def read_tables(data: bytes, recognise: Callable[[Row], bool], expected: str) -> list[Table]:
    """As `read_table`, but a workbook gives every such sheet."""
    is_workbook = data.startswith(_WORKBOOKS)
    found: list[Table] = []
    for separator, sheet, rows in _sheets(data) if is_workbook else _splittings(data):
        above: list[Row] = []
        for row in islice(rows, HEADER_SEARCH_ROWS):
            if recognise(row):
                found.append(Table(above, row, list(rows), separator, sheet))
                break
            above.append(row)
        if found and not is_workbook:
            break
    if not found:
        raise Refusal(f"found no {expected}.")
    if separator := found[0].separator:
        least = 1 if len(found[0].first.cells) <= 2 else 2
        for row in found[0].below:
            if (
                "\n" in (text := "".join(row.cells).replace("\r", "\n"))
                and text.partition("\n")[2].count(separator) >= least
            ):
                raise Refusal(f"a quotation mark left open above line {row.line} hides rows. Close or remove it.")
    return found


def rough_lines(data: bytes) -> list[str]:
    """Of a file whose table cannot be read: enough to find ids and numbers in, even in UTF-16."""
    if data.startswith(b"%PDF"):
        return []
    if not data.startswith(_WORKBOOKS):
        return data.replace(b"\0", b"").decode("ascii", "ignore").splitlines()
    try:
        return [";".join(row.cells) for _, _, rows in _sheets(data) for row in rows]
    except Refusal:
        return []


def heading(cell: str) -> str:
    """`Sample ID`, `sample-id` and `sample_id` are one heading."""
    return re.sub(r"[\W_]+", "", cell).casefold()


def columns_of(header: Row, names: Mapping[str, str]) -> dict[str, int]:
    """The position of each field whose heading is in the row."""
    headings = [heading(cell) for cell in header.cells]
    for name in names.values():
        if headings.count(heading(name)) > 1:
            raise Refusal(f"line {header.line} has two columns named {name}. Rename one.")
    return {field: headings.index(heading(name)) for field, name in names.items() if heading(name) in headings}


def has_headings(row: Row, names: Iterable[str]) -> bool:
    return {heading(name) for name in names} <= {heading(cell) for cell in row.cells}


def require_fit(row: Row, header: Row) -> None:
    """An unquoted decimal comma in a comma-separated file shifts every later cell."""
    split_number = any(a.isdigit() and b.isdigit() for a, b in pairwise(row.cells))
    if len(row.cells) > len(header.cells) or (row.width > header.width and split_number):
        raise Refusal("it has more cells than the header. If a number has a decimal comma, write it with a point.")


def _rows(numbered: Iterable[tuple[int, Sequence[str]]]) -> Iterator[Row]:
    for line, cells in numbered:
        stripped = [cell.strip() for cell in cells]
        while stripped and not stripped[-1]:
            stripped.pop()
        if stripped:
            yield Row(line, stripped, len(cells))


def _sheets(data: bytes) -> Iterator[tuple[str, str, Iterator[Row]]]:
    for name, rows in read_sheets(data).items():
        yield "", name, _rows(enumerate(rows, 1))


def _splittings(data: bytes) -> Iterator[tuple[str, str, Iterator[Row]]]:
    from charset_normalizer import from_bytes

    # Not `.best()`: that takes the UTF-8 of a lone μ or − for Windows text.
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    decoded = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if decoded is None:
        raise Refusal("this is neither text nor an Excel workbook. Save it as CSV (UTF-8) or .xlsx.")
    text = str(decoded).removeprefix("\ufeff")
    for separator in SEPARATORS:
        if separator in text:
            yield separator, "", _rows(_split(text, separator))


def _split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise Refusal(f"line {reader.line_num} is not CSV ({error}). Look for a quotation mark left open.") from None
