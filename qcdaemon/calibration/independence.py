"""Refusing spectra that cannot test a calibration: its own, and copies of each other."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from qcdaemon.calibration.changes import MOST_SHIFT, Change
from qcdaemon.calibration.library import Library
from qcdaemon.chemometrics.algebra import nonzero
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array, Spectrum, id_key
from qcdaemon.records.words import some

ROUNDING = 6e-6  # of absorbance, in a text export with five decimals
SAME_NOISE = 0.9  # a correlation. Two measurements that share a background have about 0.5.
_SIGNAL_COMPONENTS = 8
_SHIFTS_A_POINT = 8
_POINTS_FIRST = 16  # compared before the whole spectrum is


def require_independent(library: Library, pairs: Sequence[tuple[Spectrum, Standard]], raw: Array) -> None:
    """`raw` (spectra, points) is on the library's axis. Its test and challenge rows count too: they got it accepted."""
    used = dict(_in_library(library, pairs, raw))
    if used:
        names = [f"{pairs[row][0].source} (its {used[row].sample_id})" for row in sorted(used)]
        raise Refusal(f"the calibration was built on {some(names, 3)}. Validate it with new samples.")
    first: dict[str, int] = {}  # by measurement
    for row, (spectrum, _) in enumerate(pairs):
        earlier = _same_values(raw[:row], raw[row])
        if spectrum.measurement and first.setdefault(spectrum.measurement, row) != row:
            earlier = first[spectrum.measurement]
        if earlier is not None:
            raise Refusal(f"{spectrum.source} is a copy of {pairs[earlier][0].source}. Give each measurement once.")


def _in_library(
    library: Library, pairs: Sequence[tuple[Spectrum, Standard]], raw: Array
) -> Iterator[tuple[int, Standard]]:
    by_measurement = dict(zip(library.measurements, library.standards, strict=True))
    by_sample = {(id_key(standard.sample_id), standard.value): standard for standard in library.standards}
    for row, (spectrum, standard) in enumerate(pairs):
        if spectrum.measurement and spectrum.measurement in by_measurement:
            yield row, by_measurement[spectrum.measurement]
        elif own := by_sample.get((id_key(standard.sample_id), standard.value)):
            yield row, own
        elif (same := _same_values(library.raw, raw[row])) is not None:
            yield row, library.standards[same]
    is_moved = [standard.moved for standard in library.standards]
    if any(is_moved):
        standards = list(compress(library.standards, is_moved))
        for row, same in _same_noise(library.axis, library.raw[is_moved], raw):
            yield row, standards[same]


def _same_values(rows: Array, spectrum: Array) -> int | None:
    tolerance = min(ROUNDING, 1e-3 * np.ptp(spectrum))
    step = max(1, len(spectrum) // _POINTS_FIRST)
    near = np.flatnonzero(np.abs(rows[:, ::step] - spectrum[::step]).max(axis=1) < tolerance)
    return next((int(row) for row in near if np.abs(rows[row] - spectrum).max() < tolerance), None)


def _same_noise(axis: Array, moved: Array, raw: Array) -> Iterator[tuple[int, int]]:
    """A move shifts, scales or offsets the old spectra, and does not keep their values. Each keeps its own noise.

    The noise is the second difference, less the main shapes that the moved spectra share.
    """
    fine = np.diff(moved, 2)
    scale = nonzero(fine.std(axis=0))
    shapes = np.linalg.svd(fine / scale, full_matrices=False)[2][: min(_SIGNAL_COMPONENTS, len(moved) // 3)]

    def noise(spectra: Array) -> Array:
        rest = np.diff(spectra, 2) / scale
        rest -= rest @ shapes.T @ shapes
        return rest / nonzero(np.linalg.norm(rest, axis=1))[:, None]

    known = noise(moved)
    for version in _as_if_moved(axis, raw, moved):
        for row, same in np.argwhere(noise(version) @ known.T > SAME_NOISE):
            yield int(row), int(same)


def _as_if_moved(axis: Array, raw: Array, moved: Array) -> Iterator[Array]:
    yield raw - raw.mean(axis=0) + moved.mean(axis=0)
    step = max(float(np.median(np.diff(axis))) / _SHIFTS_A_POINT, MOST_SHIFT / 50)
    reach = int(np.ceil(MOST_SHIFT / step))
    zeros = np.zeros(len(axis))
    for count in range(-reach, reach + 1):
        yield Change(axis, zeros, zeros, shift=count * step).apply(raw)
