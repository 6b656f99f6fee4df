"""Spectra from files and folders: OPUS, its two-column text exports, and wide tables."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from qcdaemon.formats import opus
from qcdaemon.formats.files import read_bytes
from qcdaemon.formats.numbers import is_number
from qcdaemon.formats.tables import Row, Table, heading, read_table
from qcdaemon.records.errors import NotOpus, Refusal, about
from qcdaemon.records.spectra import Array, Kind, Spectrum

MAX_TABLE_BYTES = 512 * 2**20
MIN_POINTS = 3
TABLE_SUFFIXES = {".dpt", ".csv", ".tsv", ".txt", ".prn", ".xlsx", ".xls"}
_JCAMP = re.compile(rb"## ?(JCAMP|XYDATA|XYPOINTS|[XY]FACTOR)", re.IGNORECASE)
_JCAMP_HEADER_BYTES = 2**16
_EXPECTED = (
    "spectrum: it is not an OPUS file, two columns of x and y, or a table with sample_id and one column for each x"
)


class NoSpectrum(Refusal):
    """A text file or workbook that holds something other than spectra."""


def read_file(path: Path) -> list[Spectrum]:
    """One spectrum, or a wide table's many."""
    return read_data(_bytes_of(path), path)


def read_data(data: bytes, path: Path) -> list[Spectrum]:
    with about(path):
        if data.startswith(opus.MAGIC) or has_counter(path.name) or not data:
            return [opus.read_opus(data, str(path))]
        return read_text(data, path)


def read_spectra(*paths: str | Path) -> list[Spectrum]:
    """The spectra in these files, wide tables and folders (with their subfolders)."""
    spectra: list[Spectrum] = []
    for path in map(Path, paths):
        found = _without_exports(list(_in_folder(path))) if path.is_dir() else read_file(path)
        if not found:
            raise Refusal(f"{path}: holds no spectra. Give a folder of OPUS files or text exports, or a wide table.")
        if any(spectrum.kind is Kind.NONE for spectrum in found):
            raise Refusal(f"{path}: holds a background or an interferogram, not a result spectrum.")
        spectra += found
    return spectra


def read_sources(*paths: str | Path) -> dict[Path, bytes]:
    """The bytes of each file that `read_spectra` takes a spectrum from."""
    sources = dict.fromkeys(re.sub(r" line \d+$", "", spectrum.source) for spectrum in read_spectra(*paths))
    return {path: _bytes_of(path) for path in map(Path, sources)}


def has_counter(name: str) -> bool:
    return bool(re.search(r"\.\d+$", name))


def read_text(data: bytes, path: Path) -> list[Spectrum]:
    if _JCAMP.search(
        data[:_JCAMP_HEADER_BYTES].replace(b"\0", b"")
    ):  # its points look like two columns, but are scaled
        raise Refusal("this is JCAMP-DX, which is not read. Give the OPUS file, or export a data point table (.dpt).")
    try:
        table = read_table(data, lambda row: _is_wide_header(row) or _is_point(row), _EXPECTED)
    except Refusal as refusal:
        raise NoSpectrum(str(refusal)) from None
    return _two_columns(table, path) if _is_point(table.first) else _wide(table, path)


def _bytes_of(path: Path) -> bytes:
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    return read_bytes(path, MAX_TABLE_BYTES if is_table else opus.MAX_BYTES)


def _in_folder(folder: Path) -> Iterator[Spectrum]:
    """Backgrounds and unrelated files are skipped; a damaged spectrum is not."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.startswith((".", "~$")):
            try:
                if path.suffix.lower() in TABLE_SUFFIXES or has_counter(path.name) or _starts_as_opus(path):
                    yield from (spectrum for spectrum in read_file(path) if spectrum.kind is not Kind.NONE)
            except (NotOpus, NoSpectrum):
                if has_counter(path.name) or path.suffix.lower() == ".dpt":
                    raise


def _starts_as_opus(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == opus.MAGIC


def _without_exports(spectra: list[Spectrum]) -> list[Spectrum]:
    """`name.0.dpt` beside `name.0` is the same measurement, not a replicate."""
    originals = [Path(spectrum.source) for spectrum in spectra if spectrum.kind]
    stems = {*originals, *(path.with_suffix("") for path in originals)}
    return [spectrum for spectrum in spectra if spectrum.kind or Path(spectrum.source).with_suffix("") not in stems]


def _is_point(row: Row) -> bool:
    return len(row.cells) == 2 and all(map(is_number, row.cells))


def _is_wide_header(row: Row) -> bool:
    named = heading(row.cells[0]) in ("sampleid", "sample", "id")
    return named and len(row.cells) > MIN_POINTS and sum(map(is_number, row.cells)) >= MIN_POINTS


def _numbers(row: Row, cells: Iterable[str], count: int) -> Array:
    texts = [cell.replace(",", ".").replace("−", "-") for cell in cells]
    if len(texts) != count:
        raise Refusal(f"line {row.line} has {len(texts)} values where {count} belong. Export the file again.")
    try:
        return np.array(texts, dtype=np.float64)
    except ValueError:
        wrong = next((text for text in texts if not is_number(text)), "")
        raise Refusal(f'line {row.line}: "{wrong[:40]}" is not a number. Fix it or export the file again.') from None


def _require_one_decimal_mark(rows: Iterable[list[str]]) -> None:
    if len({mark for text in map("".join, rows) for mark in ".," if mark in text}) > 1:
        raise Refusal("its numbers have both points and commas. Save it with one decimal mark, and none for thousands.")


def _axis(x: Array) -> Array:
    if len(x) < MIN_POINTS or not np.isfinite(x).all() or not ((x[1:] > x[:-1]).all() or (x[1:] < x[:-1]).all()):
        raise Refusal(f"a spectrum needs {MIN_POINTS} or more x values that rise or fall throughout, with no repeats.")
    return x


def _two_columns(table: Table, path: Path) -> list[Spectrum]:
    if table.above and any(heading(cell) == "sampleid" for cell in table.above[-1].cells):
        raise NoSpectrum(f"found no {_EXPECTED}.")  # a reference table whose ids are numbers
    if table.above and len(above := table.above[-1].cells) > 1 and any(map(is_number, above)):
        _numbers(table.above[-1], above, 2)  # a damaged first point is not a title
    rows = [table.first, *table.below]
    while not re.match(r"[-+−.,\d]", rows[-1].cells[0]):
        rows.pop()  # a comment below the points
    _require_one_decimal_mark(row.cells for row in rows)
    x, y = np.array([_numbers(row, row.cells, 2) for row in rows]).T
    return [Spectrum(str(path), opus.without_counter(path.stem), _axis(x), y)]


def _wide(table: Table, path: Path) -> list[Spectrum]:
    header = table.first
    _require_one_decimal_mark(row.cells[1:] for row in (header, *table.below))
    x = _axis(_numbers(header, header.cells[1:], len(header.cells) - 1))
    if nameless := [row.line for row in table.below if not row.cells[0]]:
        raise Refusal(f"line {nameless[0]} has no sample_id. Name it or delete the line.")
    return [
        Spectrum(f"{path} line {row.line}", row.cells[0], x, _numbers(row, row.cells[1:], len(x)))
        for row in table.below
    ]
