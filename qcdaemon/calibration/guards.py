"""The statistics that tell whether a spectrum could give a wrong result, or is grossly not the product.

They look at absorbance, whatever the model does with it. Bands in water are broad, while noise and vapour lines are
sharp and a baseline is broader still, so each spectrum is smoothed and loses a parabola first.
"""

from dataclasses import dataclass

import numpy as np

from qcdaemon.calibration.acquisition import EDGE_POINTS
from qcdaemon.calibration.ageing import shifted
from qcdaemon.chemometrics.algebra import Subspace, nearest, nonzero, squares
from qcdaemon.chemometrics.heads import Line
from qcdaemon.chemometrics.preprocessing import by_stretch, detrend, gaussian
from qcdaemon.records.spectra import Array, Flag, Indices

# Each statistic and the flag it raises. `outside` is the residual outside the modelled region.
STATISTICS = {
    "leverage": Flag.LEVERAGE,
    "residual": Flag.RESIDUAL,
    "outside": Flag.RESIDUAL,
    "neighbour": Flag.NEIGHBOUR,
    "amplitude": Flag.AMPLITUDE,
}
MOST_NOISE = 2.2  # times the calibration's


@dataclass(frozen=True, eq=False)
class View:
    """Some columns of a spectrum, as the guards see them."""

    columns: Indices
    smoothing: float  # σ, in points

    def of(self, raw: Array) -> Array:
        return self.of_own(raw[:, self.columns])

    def of_own(self, own: Array) -> Array:
        """From those columns alone."""
        if not len(self.columns):
            return own
        smooth = by_stretch(gaussian, own, self.columns, self.smoothing)
        return by_stretch(detrend, smooth, self.columns)


@dataclass(frozen=True, eq=False)
class Noise:
    """A noisy spectrum has a larger residual, though its result is as good. It is allowed that, up to a point."""

    usual: Array  # the size of a second difference, along the axis
    covered: float  # the residual's limit is enough for this many times the usual noise

    def allowance(self, raw: Array) -> Array:
        """(n,): how many times larger each spectrum's residual may be."""
        times = np.median(np.nan_to_num(roughness(raw) / self.usual), axis=1)
        return np.maximum(np.minimum(times, MOST_NOISE) / self.covered, 1)


def roughness(raw: Array) -> Array:
    """Second differences, of runs of three points that do not overlap."""
    inner = raw[:, EDGE_POINTS:-EDGE_POINTS]
    return np.abs(inner[:, :-2:3] - 2 * inner[:, 1:-1:3] + inner[:, 2::3])


@dataclass(frozen=True, eq=False)
class Guards:
    axis: Array
    view: View  # of the modelled region
    region: Subspace
    noise: Noise
    most_shift: float  # zero if these spectra cannot show a shift
    spread: Array  # (k,): each score's SD
    inputs: Array  # (n, k): the training spectra's scores over their spread
    line: Line  # a second estimate, from those inputs
    outside_view: View
    outside: Subspace
    tolerance: Array  # the residual that is too much, at each point outside

    @property
    def outside_columns(self) -> Indices:
        return self.outside_view.columns

    def shifts(self, raw: Array) -> Array:
        """How far each spectrum's bands are above the calibration's: the share of its own slope in its residual."""
        own = raw[:, self.view.columns]
        slope = self.region.across(self.view.of_own(np.gradient(own, self.axis[self.view.columns], axis=1)))
        return -np.sum(self.region.residual(self.view.of_own(own)) * slope, axis=1) / nonzero(squares(slope))

    def aligned(self, raw: Array) -> Array:
        """With a small shift undone in the modelled region. Both the model and the guards read this."""
        if not self.most_shift:
            return raw
        shifts = np.clip(self.shifts(raw), -self.most_shift, self.most_shift)
        columns = self.view.columns
        aligned = raw.copy()
        aligned[:, columns] = shifted(self.axis[columns], raw[:, columns], -shifts[:, None])
        return aligned

    def statistics(self, raw: Array, values: Array) -> Array:
        """(n, 5), in the order of STATISTICS, of aligned spectra and the model's values for them."""
        seen = self.view.of(raw)
        z = self.region.scores(seen) / self.spread
        outside = self.outside.residual(self.outside_view.of(raw)) / self.tolerance
        return np.column_stack(
            [
                (1 + squares(z)) / len(self.inputs),
                squares(self.region.residual(seen)) / self.noise.allowance(raw) ** 2,
                np.max(outside * outside, axis=1, initial=0),
                nearest(z, self.inputs),
                (values - self.line.predict(z)) ** 2,
            ]
        )

    def second_estimate(self, raw: Array) -> Array:
        return self.line.predict(self.region.scores(self.view.of(raw)) / self.spread)

    def unexplained(self, raw: Array) -> Array:
        """The residual spectra in absorbance, (n, p). They are NaN where no guard looks."""
        raw = self.aligned(raw)
        residuals = np.full(raw.shape, np.nan)
        for view, known in ((self.view, self.region), (self.outside_view, self.outside)):
            residuals[:, view.columns] = known.residual(view.of(raw))
        return residuals
