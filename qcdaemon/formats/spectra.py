"""Spectra from files and folders: OPUS, JCAMP-DX and tables."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qcdaemon.formats import opus
from qcdaemon.formats.files import read_bytes
from qcdaemon.formats.jcamp_dx import is_jcamp, read_jcamp
from qcdaemon.formats.spectrum_tables import read_spectrum_table
from qcdaemon.formats.tables import NoTable
from qcdaemon.records.errors import NotOpus, Refusal, about
from qcdaemon.records.spectra import Kind, Spectrum

MAX_TABLE_BYTES = 512 * 2**20
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".prn", ".asc", ".dat", ".xy", ".xlsx", ".xlsm", ".xls"}
SPECTRUM_SUFFIXES = {".dpt", ".dx", ".jdx", ".jcm", ".jcamp"}  # such a file can hold nothing else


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
        found = _without_twins(_without_exports(list(_in_folder(path)))) if path.is_dir() else read_file(path)
        if not found:
            raise Refusal(f"{path}: holds no spectra. Give a folder of OPUS files or text exports, or a wide table.")
        if any(spectrum.kind is Kind.NONE for spectrum in found):
            raise Refusal(f"{path}: holds a background or an interferogram, not a result spectrum.")
        spectra += found
    return spectra


def read_sources(*paths: str | Path) -> dict[Path, bytes]:
    """The bytes of each file that `read_spectra` takes a spectrum from."""
    return {path: _bytes_of(path) for path in dict.fromkeys(map(_file_of, read_spectra(*paths)))}


def has_counter(name: str) -> bool:
    return bool(re.search(r"\.\d+$", name))


def read_text(data: bytes, path: Path) -> list[Spectrum]:
    return [read_jcamp(data, path)] if is_jcamp(data) else read_spectrum_table(data, path)


def _file_of(spectrum: Spectrum) -> Path:
    return Path(re.sub(r" (line|column) \d+$", "", spectrum.source))


def _bytes_of(path: Path) -> bytes:
    is_table = path.suffix.lower() in TABLE_SUFFIXES
    return read_bytes(path, MAX_TABLE_BYTES if is_table else opus.MAX_BYTES)


def _in_folder(folder: Path) -> Iterator[Spectrum]:
    """Backgrounds and unrelated files are skipped; a damaged spectrum is not."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.startswith((".", "~$")):
            must_be_spectrum = has_counter(path.name) or path.suffix.lower() in SPECTRUM_SUFFIXES
            try:
                if must_be_spectrum or path.suffix.lower() in TABLE_SUFFIXES or _starts_as_opus(path):
                    yield from (spectrum for spectrum in read_file(path) if spectrum.kind is not Kind.NONE)
            except (NotOpus, NoTable):
                if must_be_spectrum:
                    raise


def _starts_as_opus(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == opus.MAGIC


def _without_exports(spectra: list[Spectrum]) -> list[Spectrum]:
    """`name.0.dpt` beside `name.0` is the same measurement, not a replicate."""
    originals = [Path(spectrum.source) for spectrum in spectra if spectrum.kind]
    stems = {*originals, *(path.with_suffix("") for path in originals)}
    return [spectrum for spectrum in spectra if spectrum.kind or Path(spectrum.source).with_suffix("") not in stems]


def _without_twins(spectra: list[Spectrum]) -> list[Spectrum]:
    """Nor is `name.dx` a replicate of `name.csv`, if they hold the same values."""
    first_named: dict[tuple[Path, str], Spectrum] = {}
    kept = []
    for spectrum in spectra:
        first = first_named.setdefault((_file_of(spectrum).with_suffix(""), spectrum.sample_id), spectrum)
        if spectrum.kind or not _is_twin(first, spectrum):
            kept.append(spectrum)
    return kept


def _is_twin(one: Spectrum, other: Spectrum) -> bool:
    is_other_format = _file_of(one) != _file_of(other)
    return is_other_format and len(one.y) == len(other.y) and np.allclose(np.sort(one.y), np.sort(other.y), atol=1e-4)
