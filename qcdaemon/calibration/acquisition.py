"""How the calibration's spectra were measured, and bringing other spectra onto its axis."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array, Kind, Spectrum

MAX_POINTS = 20_000
EDGE_POINTS = 2  # at each end. No guard reads them, so that a slightly shifted grid still covers all that is read.
_SAME_POINT = 0.05  # of a step: an axis that ends this close still covers the point
_WIDEST_GAP = 1.6  # steps


@dataclass(frozen=True)
class Acquisition:
    """None stands for a setting that the files did not record, which is then not compared."""

    kind: str | None
    resolution: float | None
    processing: tuple[str, ...] | None
    scans: int | None = None  # the fewest allowed

    @classmethod
    def of(cls, spectrum: Spectrum) -> "Acquisition":
        kind = Kind.ABSORBANCE if spectrum.kind is Kind.TRANSMITTANCE else spectrum.kind
        return cls(kind and kind.value, spectrum.resolution, spectrum.processing)

    def processed_alike(self, spectrum: Spectrum) -> bool:
        """Whether the parts that saving the file again can change are the calibration's."""
        found = Acquisition.of(spectrum)
        return not _differ(found.kind, self.kind) and self._has_processing(spectrum)

    def mismatch(self, spectrum: Spectrum) -> str:
        found = Acquisition.of(spectrum)
        if _differ(found.kind, self.kind):
            return f"It holds {found.kind}; the calibration needs {self.kind}."
        if _differ(found.resolution, self.resolution):
            return f"It was measured at {found.resolution:g} cm⁻¹; the calibration needs {self.resolution:g} cm⁻¹."
        if not self._has_processing(spectrum):
            had = ", ".join(found.processing or ["none"])
            needed = ", ".join(self.processing or ["none"])
            return f"Its processing in OPUS was {had}; the calibration's was {needed}."
        if spectrum.scans and self.scans and spectrum.scans < self.scans:
            return f"It has {spectrum.scans} scans; the calibration needs {self.scans} or more."
        return ""

    def _has_processing(self, spectrum: Spectrum) -> bool:
        """A locked calibration may hold the steps as its files listed them, and must still take such files."""
        return not _differ(spectrum.processing, self.processing) or spectrum.listed_processing == self.processing


def usual_acquisition(spectra: Sequence[Spectrum]) -> Acquisition:
    recorded = Counter(Acquisition.of(spectrum) for spectrum in spectra if spectrum.kind)
    if not recorded:
        return Acquisition(None, None, None)
    scans = Counter(spectrum.scans for spectrum in spectra if spectrum.kind)
    return replace(recorded.most_common(1)[0][0], scans=scans.most_common(1)[0][0])


def common_axis(spectra: Sequence[Spectrum]) -> Array:
    """The most usual grid, rising, without any end points that a slightly shifted grid does not reach."""
    grids = {(len(s.x), s.x[0], s.x[-1]): s.x for s in spectra}
    axis = np.sort(grids[Counter((len(s.x), s.x[0], s.x[-1]) for s in spectra).most_common(1)[0][0]])
    if len(axis) > MAX_POINTS:
        raise Refusal(f"the spectra have {len(axis)} points; the limit is {MAX_POINTS}. Export a narrower range.")
    reached = [np.isfinite(_resampled(np.sort(x), np.zeros(len(x)), axis)) for x in grids.values()]
    return axis[np.all([covered for covered in reached if np.sum(~covered) <= 2], axis=0)]


def on_axis(spectrum: Spectrum, axis: Array, straight: bool = False) -> Array:
    """Absorbance at each x of the axis; NaN where the spectrum has no points: it is never extrapolated.

    Between its points it follows their curve. `straight` lines would flatten each band by enough to raise a flag.
    """
    step = 1 if spectrum.x[0] < spectrum.x[-1] else -1
    x = spectrum.x[::step]
    y = spectrum.y[::step]
    if spectrum.kind is Kind.TRANSMITTANCE:
        with np.errstate(all="ignore"):
            y = -np.log10(y)
    if np.array_equal(x, axis):
        return y
    between = _resampled(x, y, axis)
    return between if straight or len(x) < 3 else between - _sag(x, y, axis)


def covers(spectrum: Spectrum, axis: Array, columns: np.ndarray) -> bool:
    return bool(np.isfinite(_resampled(np.sort(spectrum.x), np.zeros(len(spectrum.x)), axis)[columns]).all())


def _resampled(x: Array, y: Array, axis: Array) -> Array:
    if len(x) < 2:
        return np.full(len(axis), np.nan)
    steps = np.gradient(axis)
    right = np.clip(np.searchsorted(x, axis), 1, len(x) - 1)
    below = axis - x[right - 1]
    above = x[right] - axis
    at_a_point = np.minimum(np.abs(below), np.abs(above)) <= _SAME_POINT * steps
    bracketed = (below >= 0) & (above >= 0) & (below + above <= _WIDEST_GAP * steps)
    return np.where(at_a_point | bracketed, np.interp(axis, x, y), np.nan)


def _sag(x: Array, y: Array, axis: Array) -> Array:
    """How far a straight line between two points is above the parabola through them."""
    with np.errstate(all="ignore"):
        curvature = 2 * np.diff(np.diff(y) / np.diff(x)) / (x[2:] - x[:-2])
        right = np.clip(np.searchsorted(x, axis), 1, len(x) - 1)
        sag = (axis - x[right - 1]) * (x[right] - axis) * np.interp(axis, x[1:-1], curvature) / 2
    return np.where(np.isfinite(sag), sag, 0)


def _differ(found: object, needed: object) -> bool:
    return found is not None and needed is not None and found != needed
