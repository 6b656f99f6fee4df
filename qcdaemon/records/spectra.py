"""A spectrum, and what a calibration says about it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


class Kind(StrEnum):
    ABSORBANCE = "absorbance"
    ATR = "ATR"
    TRANSMITTANCE = "transmittance"
    REFLECTANCE = "reflectance"
    RAMAN = "raman"
    NONE = "none"  # a background or an interferogram


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Points in file order. Text exports and tables record no settings, so theirs are None."""

    source: str
    sample_id: str
    x: Array
    y: Array
    kind: Kind | None = None
    instrument: str | None = None
    serial: str | None = None
    sample_name: str | None = None
    operator: str | None = None
    acquired: datetime | None = None
    background: datetime | None = None
    resolution: float | None = None
    scans: int | None = None
    processing: tuple[str, ...] | None = None
    of_sample: bool = True  # False for a file that holds only a background
    # The history with one step undone by each Restore, where that differs. A calibration may have recorded it so.
    listed_processing: tuple[str, ...] | None = None

    @property
    def measurement(self) -> str | None:
        """What every copy and re-saved version of one measurement has in common."""
        if self.acquired is None:
            return None
        return f"{self.instrument}|{self.serial or ''}|{self.acquired.timestamp():.3f}"


class Flag(StrEnum):
    LEVERAGE = "leverage"
    RESIDUAL = "residual"
    NEIGHBOUR = "neighbour"
    AMPLITUDE = "amplitude"
    RANGE = "range"
    ACQUISITION = "acquisition"
    SIGNAL = "signal"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]

    @property
    def advice(self) -> str:
        """The likely cause, and the remedy."""
        return _ADVICE[self]


_MEANINGS = {
    Flag.LEVERAGE: "high leverage: it is outside the calibration samples",
    Flag.RESIDUAL: "high residual: it holds something the calibration never saw",
    Flag.NEIGHBOUR: "no near neighbour: it is in a gap between the calibration samples",
    Flag.AMPLITUDE: "wrong amplitude: its size does not fit its predicted concentration",
    Flag.RANGE: "out of range: the estimate is outside the calibrated range",
    Flag.ACQUISITION: "wrong acquisition: it was not measured as the calibration requires",
    Flag.SIGNAL: "no signal: it is flat or has values that are not numbers",
}
_ADVICE = {
    Flag.LEVERAGE: "The dilution, the product or an excipient's amount may be wrong. Check them, or use AAS.",
    Flag.RESIDUAL: "The crystal may be dirty, or the sample may hold a foreign substance. Clean it, and measure again.",
    Flag.NEIGHBOUR: "Its recipe may have changed, or two products may be mixed. Check the batch record, or use AAS.",
    Flag.AMPLITUDE: "The dilution may be wrong, or the crystal only partly wet. Prepare it again.",
    Flag.RANGE: "The dilution or the product may be wrong, or the batch far off. Check both, then use AAS.",
    Flag.ACQUISITION: "Measure it again with the calibration's experiment file and a fresh background.",
    Flag.SIGNAL: "The beam may be blocked, or the detector warm. Check the signal in OPUS, and measure again.",
}


@dataclass(frozen=True)
class Prediction:
    """A concentration on the crystal, in the calibration's unit; None where the spectrum allows no estimate.

    `ratios` has each guard's statistic over its limit, so that 1 is the limit.
    """

    value: float | None
    uncertainty: float | None
    leverage: float | None
    flags: tuple[Flag, ...]
    ratios: dict[str, float] = field(default_factory=dict)
    mismatch: str = ""  # why `acquisition` was raised

    @property
    def residual(self) -> float | None:
        """The larger of the two residuals, over its limit."""
        return max((self.ratios[name] for name in ("residual", "outside") if name in self.ratios), default=None)


def id_key(text: str) -> str:
    """Ids match ignoring case and outer spaces."""
    return text.strip().upper()


def serial_of(measurement: str) -> str:
    """From `Spectrum.measurement`; empty if the file recorded none."""
    return measurement.split("|")[-2] if "|" in measurement else ""


def instruments_of(measurements: Iterable[str]) -> tuple[str, ...]:
    """From `Spectrum.measurement`s: each spectrometer's name, with its serial number if it records one."""
    names = []
    for measurement in filter(None, measurements):
        name, serial, _ = measurement.rsplit("|", 2)
        names.append(f"{name}, serial {serial}" if serial else name)
    return tuple(dict.fromkeys(names))


def time_of(measurement: str) -> datetime:
    return datetime.fromtimestamp(float(measurement.rpartition("|")[2]), UTC)
