"""Spectra in text files and workbooks: one in each row, or one in each column beside x."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile
from pathlib import Path

import numpy as np

from qcdaemon.formats.numbers import is_number
from qcdaemon.formats.opus import without_counter
from qcdaemon.formats.points import absorbance_of, checked_axis
from qcdaemon.formats.tables import NoTable, Row, Stream, heading, require_one, stream_tables
from qcdaemon.formats.wide_headers import is_wide_header, looks_like_axis, read_wide_header
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array, Spectrum

MAX_VALUES = 50_000_000
MAX_SPECTRA = 100_000
_TOO_LARGE = f"it is over the limit of {MAX_SPECTRA:,} spectra or {MAX_VALUES:,} values. Split the file."
_EXPECTED = (
    "spectrum: it is not an OPUS or JCAMP-DX file, two columns of x and y, a table with sample_id and one column for "
    "each x, or a table with wavenumber and one column for each sample"
)
# These three are matched with `heading`s.
_X_NAME = re.compile(r"(wave(number|length)s?|wellenzahl|ramanshift|wn|wl|x)?(in)?(cm1|cm¹|1cm|nm)?")
_TRANSMITTANCE = re.compile(r"(percent)?(t|trans|transmittance|transmission)(percent)?")
_ABSORBANCE = re.compile(r"a|au|abs|absorbance(au|units)?")
# The two rows that Orange writes below its header.
_ORANGE_WORDS = {"", "c", "continuous", "d", "discrete", "s", "string", "feature", "meta", "m", "class", "ignore", "i"}


class _Matrix:
    """Rows of numbers, kept as numbers: as text they would take ten times the memory."""

    def __init__(self, width: int, numbers_above: Iterable[str] = ()) -> None:
        self._width = width
        self._values = array("d")
        self._marks = {mark for text in numbers_above for mark in ".," if mark in text}

    def add(self, row: Row, cells: list[str]) -> None:
        if len(cells) != self._width:
            raise _wrong_count(row, len(cells), self._width)
        text = "\0".join(cells)
        self._marks |= {mark for mark in ".," if mark in text}
        if len(self._marks) > 1:
            raise Refusal(
                "its numbers have both points and commas. Save it with one decimal mark, and none for thousands."
            )
        numbers = cells
        if "," in text or "−" in text:
            numbers = [cell.replace(",", ".").replace("−", "-") for cell in cells]
        try:
            self._values.extend(map(float, numbers))
        except ValueError:
            wrong = next((cell for cell in cells if not is_number(cell)), "")
            raise Refusal(
                f'line {row.line}: "{wrong[:40]}" is not a number. Fix it or export the file again.'
            ) from None
        if len(self._values) > MAX_VALUES:
            raise Refusal(_TOO_LARGE)

    def whole(self) -> Array:
        return np.frombuffer(self._values).reshape(-1, self._width)


def read_spectrum_table(data: bytes, path: Path) -> list[Spectrum]:
    tables = stream_tables(data, lambda row, above: _begins_columns(row, above) or is_wide_header(row), _EXPECTED)
    require_one(tables)
    table = tables[0]
    if table.separator.strip(" ") and data.count(table.separator.encode()) > MAX_VALUES:  # known before reading them
        raise Refusal(_TOO_LARGE)
    return _in_columns(table, path) if _begins_columns(table.first, table.above) else _in_rows(table, path)


def _wrong_count(row: Row, found: int, needed: int) -> Refusal:
    return Refusal(f"line {row.line} has {found} values where {needed} belong. Export the file again.")


def _begins_columns(row: Row, above: list[Row]) -> bool:
    """Two numbers, or more under a header that names x and then the samples."""
    if len(row.cells) <= 2:
        return len(row.cells) == 2 and all(map(is_number, row.cells))
    header = above[-1].cells if above else []
    if len(header) != len(row.cells) or not _X_NAME.fullmatch(heading(header[0])):
        return False
    if header[0]:
        return any(map(is_number, row.cells))  # a damaged first row is refused, not passed over
    return all(map(is_number, row.cells))


def _in_columns(table: Stream, path: Path) -> list[Spectrum]:
    header = table.above[-1] if table.above else Row(0, [], 0)
    width = len(table.first.cells)
    if any(heading(cell) == "sampleid" for cell in header.cells):
        raise NoTable(f"found no {_EXPECTED}.")  # a reference table whose ids are numbers
    matrix = _Matrix(width)
    if width == 2 and len(header.cells) > 1 and any(map(is_number, header.cells)):
        matrix.add(header, header.cells)  # a damaged first point is not a title
    for row in _without_last_comments(chain([table.first], table.below)):
        matrix.add(row, row.cells)
    x, *columns = matrix.whole().T
    if width == 2:
        label = _transmittance_label(table.above, header.cells[1:])
        return [Spectrum(str(path), without_counter(path.stem), checked_axis(x), _as_absorbance(columns[0], label))]
    if not header.cells[0] and not looks_like_axis([f"{value:f}" for value in x]):
        raise NoTable(f"found no {_EXPECTED}.")  # the first column numbers the rows
    for number, name in enumerate(header.cells[1:], 2):
        is_quantity = any(kind.fullmatch(heading(name)) for kind in (_X_NAME, _TRANSMITTANCE, _ABSORBANCE))
        if not name or (is_quantity and not re.fullmatch("[A-Za-z]", name)):
            raise Refusal(f'column {number} is headed "{name[:40]}". Head each column after x with its sample\'s id.')
    label = _transmittance_label(table.above[:-1])
    return [
        Spectrum(f"{path} column {number}", name, checked_axis(x), _as_absorbance(y, label))
        for number, (name, y) in enumerate(zip(header.cells[1:], columns, strict=True), 2)
    ]


def _without_last_comments(rows: Iterable[Row]) -> Iterator[Row]:
    comment = None
    for row in rows:
        if not re.match(r"[-+−.,\d]", row.cells[0]):
            comment = comment or row
        elif comment:
            raise Refusal(f'line {comment.line}: "{comment.cells[0][:40]}" is not a number. Fix it or delete the line.')
        else:
            yield row


def _in_rows(table: Stream, path: Path) -> list[Spectrum]:
    rows = dropwhile(lambda row: _is_orange_row(row, table.first), table.below)
    first = next(rows, None)
    if first is None:
        return []
    header = read_wide_header(table.first, first)
    other_columns = len(table.first.cells) - len(header.x)
    matrix = _Matrix(len(header.x), header.x_texts)
    names: dict[int, str] = {}
    for row in chain([first], rows):
        # A cell too many or too few would move every point.
        lacks_cells = len(row.cells) < len(table.first.cells) and row.width != table.first.width
        if lacks_cells or len(row.cells) > len(table.first.cells):
            raise _wrong_count(row, max(len(row.cells) - other_columns, 0), len(header.x))
        matrix.add(row, row.cells[header.points])
        names[row.line] = f"line {row.line}" if header.id_column is None else row.cell(header.id_column)
        if not names[row.line]:
            raise Refusal(f"line {row.line} has no sample_id. Name it or delete the line.")
        if len(names) > MAX_SPECTRA:
            raise Refusal(_TOO_LARGE)
    corner_names_x = _X_NAME.fullmatch(heading(table.first.cells[0])) and is_number(first.cells[0])
    if not header.names_its_ids and corner_names_x and (table.first.cells[0] or looks_like_axis([*names.values()])):
        raise Refusal(
            "both its first row and its first column could be x. If each row is a spectrum, head the first column "
            "sample_id. If each column is, put a letter in the samples' ids."
        )
    label = _transmittance_label(table.above)
    return [
        Spectrum(f"{path} line {line}", name, header.x, _as_absorbance(y, label))
        for (line, name), y in zip(names.items(), matrix.whole(), strict=True)
    ]


def _is_orange_row(row: Row, header: Row) -> bool:
    """A column's type may also be a list of its values, so most cells are enough."""
    others = [cell for cell in row.cells if cell not in _ORANGE_WORDS]
    return row.line <= header.line + 2 and 2 * len(others) < len(row.cells) and not any(map(is_number, others))


def _transmittance_label(titles: list[Row], y_heading: Iterable[str] = ()) -> str:
    """Empty if the values are not transmittance. In a title, that word alone may only say how they were measured."""
    for cell in y_heading:
        if _TRANSMITTANCE.fullmatch(heading(cell)):
            return cell
        if _ABSORBANCE.fullmatch(heading(cell)):
            return ""
    for title in titles:
        gives_unit = heading(title.cells[0]) in ("yunit", "yunits")
        for cell in title.cells:
            if _TRANSMITTANCE.fullmatch(heading(cell)) and (gives_unit or "%" in cell):
                return cell
    return ""


def _as_absorbance(y: Array, transmittance_label: str) -> Array:
    return absorbance_of(y, transmittance_label) if transmittance_label else y
