"""An instrument's health, day by day. It warns, and changes no verdict."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from qcdaemon.records.controls import Maintenance


class Sign(StrEnum):
    """Of ageing."""

    ENERGY = "energy"
    NOISE = "noise"
    VAPOUR = "vapour"
    CARBON_DIOXIDE = "carbon_dioxide"
    SHIFT = "shift"


@dataclass(frozen=True)
class HealthDay:
    """The medians of a few of one day's spectra. A sign that they cannot show is left out."""

    measured: datetime  # the last of them
    serial: str
    values: dict[Sign, float]
    levels: dict[Sign, float]  # at which the calibration warns


@dataclass(frozen=True)
class SignTrend:
    """Oldest first. Energy is a share of what it was at first, and warns below its level; the others warn above."""

    sign: Sign
    times: tuple[datetime, ...]
    values: tuple[float, ...]
    level: float


@dataclass(frozen=True)
class HealthTrend:
    """One instrument, as one calibration sees it."""

    calibration: str
    instrument: str
    signs: tuple[SignTrend, ...]
    maintenance: tuple[Maintenance, ...]
    warnings: tuple[SignTrend, ...]
