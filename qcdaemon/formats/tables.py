"""CSV and Excel files as rows of text, however they were saved."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise

from qcdaemon.formats.workbooks import NumberedRows, is_workbook, read_sheets
from qcdaemon.records.errors import Refusal

HEADER_SEARCH_ROWS = 60
SEPARATORS = ("\t", ";", ",", "|", " ")
MAX_LINES = 2**20 + 1  # Excel can save all of its rows, though they are empty
MAX_LINE_LENGTH = 2**20
MAX_ROWS = 20_000  # these two are for tables that are kept whole
MAX_CELLS = 2_000_000
_ENCODING_BYTES = 16 * 2**20  # the start of a file, from which its encoding is told
_ROUGH_LINES = 200_000
_MOST_TITLE_CELLS = 100_000

csv.field_size_limit(MAX_LINE_LENGTH)  # under the wrong separator, a whole row of a wide table is one cell


class NoTable(Refusal):
    """The file holds something other than the table that was looked for."""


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


@dataclass(frozen=True)
class Stream:
    """A table whose rows below the first are read only as they are asked for, and only once."""

    above: list[Row]
    first: Row
    below: Iterator[Row]
    separator: str
    sheet: str


def read_table(data: bytes, recognise: Callable[[Row], bool], expected: str) -> Table:
    """The sheet, or the reading of the text, in which `recognise` accepts an early row (usually the header)."""
    tables = read_tables(data, recognise, expected)
    require_one(tables)
    return tables[0]


def require_one(tables: Sequence[Table | Stream], or_else: str = "") -> None:
    if len(tables) > 1:
        raise Refusal(f"{len(tables)} sheets each hold such a table. Save them as separate files{or_else}.")


def read_tables(data: bytes, recognise: Callable[[Row], bool], expected: str) -> list[Table]:
    """As `read_table`, but a workbook gives every such sheet."""
    tables = []
    rows = 0
    cells = 0
    for stream in stream_tables(data, lambda row, above: recognise(row), expected):
        below = []
        for row in stream.below:
            below.append(row)
            rows += 1
            cells += len(row.cells)
            if rows > MAX_ROWS or cells > MAX_CELLS:
                raise Refusal(f"it is over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split the file.")
        tables.append(Table(stream.above, stream.first, below, stream.separator, stream.sheet))
    return tables


def stream_tables(data: bytes, recognise: Callable[[Row, list[Row]], bool], expected: str) -> list[Stream]:
    """As `read_tables`, for tables of any size. `recognise` is also given the rows above."""
    found: list[Stream] = []
    for separator, sheet, rows in _sheets(data) if is_workbook(data) else _splittings(data):
        above: list[Row] = []
        for row in islice(rows, HEADER_SEARCH_ROWS):
            if recognise(row, above):
                found.append(Stream(above, row, _with_quotes_closed(rows, row, separator), separator, sheet))
                break
            above.append(row)
            if sum(len(title.cells) for title in above) > _MOST_TITLE_CELLS:
                break
        if found and separator:
            break
    if not found:
        raise NoTable(f"found no {expected}.")
    return found


def rough_lines(data: bytes) -> list[str]:
    """Of a file whose table cannot be read: enough to find ids and numbers in, even in UTF-16."""
    if data.startswith(b"%PDF"):
        return []
    if not is_workbook(data):
        text = data.replace(b"\0", b"").decode("ascii", "ignore")
        return [line[0] for line in islice(re.finditer(r"[^\r\n]+", text), _ROUGH_LINES)]
    for corner_only in (False, True):
        with suppress(Refusal):
            rows = (row for _, _, sheet in _sheets(data, corner_only) for row in sheet)
            return [";".join(row.cells) for row in islice(rows, _ROUGH_LINES)]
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


def _with_quotes_closed(rows: Iterator[Row], first: Row, separator: str) -> Iterator[Row]:
    least = 1 if len(first.cells) <= 2 else 2
    for row in rows:
        later_lines = "".join(row.cells).replace("\r", "\n").partition("\n")[2]
        if separator and later_lines.count(separator) >= least:
            raise Refusal(f"a quotation mark left open above line {row.line} hides rows. Close or remove it.")
        yield row


def _rows(numbered: NumberedRows) -> Iterator[Row]:
    for line, cells in numbered:
        stripped = [cell.strip() for cell in cells]
        while stripped and not stripped[-1]:
            stripped.pop()
        if stripped:
            yield Row(line, stripped, len(cells))


def _sheets(data: bytes, corner_only: bool = False) -> Iterator[tuple[str, str, Iterator[Row]]]:
    for name, rows in read_sheets(data, corner_only):
        yield "", name, _rows(rows)


def _splittings(data: bytes) -> Iterator[tuple[str, str, Iterator[Row]]]:
    encoding = _encoding_of(data)
    for separator in SEPARATORS:
        if separator.encode() in data:
            yield separator, "", _rows(_split(_lines(data, encoding), separator))


def _encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if len(data) > _ENCODING_BYTES:
        data = data[:_ENCODING_BYTES].rpartition(b"\n")[0]  # not in the middle of a letter
    # Not `.best()`: that takes the UTF-8 of a lone μ or − for Windows text.
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    reading = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    if reading is None:
        raise NoTable("this is neither text nor an Excel workbook. Save it as CSV (UTF-8) or .xlsx.")
    return reading.encoding


def _lines(data: bytes, encoding: str) -> Iterator[str]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding, newline="")
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_LENGTH), ""), 1):
            if number > MAX_LINES:
                raise Refusal("it has over a million lines. Split the file.")
            if len(line) == MAX_LINE_LENGTH:
                raise Refusal(f"line {number} has over a million characters. Save the table alone, as CSV.")
            yield line.lstrip("\ufeff") if number == 1 else line
    except UnicodeError:
        raise Refusal("its text is not in one encoding throughout. Save it as CSV (UTF-8).") from None


def _split(lines: Iterator[str], separator: str) -> NumberedRows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise Refusal(f"line {reader.line_num} is not CSV ({error}). Look for a quotation mark left open.") from None
