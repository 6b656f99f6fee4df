"""Simulated ATR spectra of ferrous sulphate drops and syrup against a water background."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from qcdaemon.calibration import ageing
from qcdaemon.calibration.library import SIMULATED
from qcdaemon.chemometrics.bands import bands
from qcdaemon.demo.substances import AXIS, CITRATE, FOREIGN, GREASE, ION_PAIR, SORBITOL, SUCROSE, SULPHATE, WATER
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.spectra import Array, Kind, Spectrum, id_key

INSTRUMENT = f"VERTEX 70 {SIMULATED}"
AAS_SCATTER = 0.005
LOT_SCATTER = 0.03  # of each excipient, from batch to batch

_VAPOUR = ageing.vapour(AXIS)
_CARBON_DIOXIDE = ageing.carbon_dioxide(AXIS)
_ICE = ageing.ice(AXIS)
_CURVE = ageing.curve(AXIS)
NOISE = 4e-5 * (1 + bands(AXIS, (2100, 170, 5), (400, 70, 8), (3330, 200, 1.5)))  # the diamond and water absorb there
_TILT = np.linspace(-1, 1, len(AXIS))


@dataclass(frozen=True)
class Condition:
    """How the instrument has aged. Vapour, carbon dioxide, ice and the curved baseline are in absorbance."""

    noise: float = 1.0  # times that of a new one
    vapour: float = 0.0
    carbon_dioxide: float = 0.0
    ice: float = 0.0
    curve: float = 0.0
    shift: float = 0.0  # cm⁻¹
    slope: float = 0.0  # the share by which its sensitivity rises from the middle of the axis to the low end
    energy: float = 1.0  # the light that reaches the detector, as a share of a new one's. Less light means more noise.

    def background(self, x: Array) -> Array:
        """The single beam: the lamp, seen through the air in the instrument."""
        lamp = 0.1 + 0.4 * np.exp(-(((x - 1500) / 1200) ** 2))
        vapour = (0.01 + abs(self.vapour)) * np.interp(x, AXIS[::-1], _VAPOUR[::-1])
        carbon_dioxide = (0.05 + abs(self.carbon_dioxide)) * np.interp(x, AXIS[::-1], _CARBON_DIOXIDE[::-1])
        return self.energy * lamp * 10 ** -(vapour + carbon_dioxide)


@dataclass(frozen=True, eq=False)
class SimulatedSpectrum(Spectrum):
    condition: Condition = Condition()  # for the background in its OPUS file


@dataclass(frozen=True)
class Solution:
    """What is on the crystal, in mg/mL."""

    iron: float
    sucrose: float
    sorbitol: float
    citrate: float
    grease: float = 0.0  # absorbance of a film left on the crystal
    contact: float = 1.0  # the share of the crystal that is wet
    foreign: tuple[str, float] | None = None  # a substance of FOREIGN, and its absorbance

    def diluted(self, strength: float) -> "Solution":
        iron, sucrose, sorbitol, citrate = (
            strength * part for part in (self.iron, self.sucrose, self.sorbitol, self.citrate)
        )
        return Solution(iron, sucrose, sorbitol, citrate)


# At label strength, as prepared: drops of 25 mg/mL iron diluted twofold; syrup of 4 g/100 mL FeSO₄·7H₂O neat.
PRODUCTS = {"DROPS": Solution(12.5, 100, 150, 4), "SYRUP": Solution(8.035, 260, 90, 2.5)}


class Simulator:
    def __init__(self, seed: int, start: datetime = datetime(2026, 1, 5, 8, tzinfo=UTC)) -> None:
        self.rng = np.random.default_rng(seed)
        self.clock = start
        self.serial = "1001"
        self.interval = timedelta(minutes=2)  # between spectra
        self.gain = 1.0  # the instrument's sensitivity; change it to simulate drift
        self.condition = Condition()
        self.vapour = _VAPOUR
        self.carbon_dioxide = _CARBON_DIOXIDE

    def lot(self, product: str, percent: float = 100) -> Solution:
        """A batch with this percentage of its iron, and excipients that vary as in manufacture."""
        label, factors = PRODUCTS[product], self.rng.normal(1, LOT_SCATTER, 3)
        return Solution(label.iron * percent / 100, *(factors * (label.sucrose, label.sorbitol, label.citrate)))

    def assay(self, solution: Solution) -> float:
        """The iron that AAS would report."""
        return round(solution.iron * self.rng.normal(1, AAS_SCATTER), 4)

    def measure(self, sample_id: str, solution: Solution, replicates: int = 3) -> list[Spectrum]:
        background = self.clock
        spectra: list[Spectrum] = []
        for counter in range(replicates):
            self.clock += self.interval
            spectrum = SimulatedSpectrum(
                source=f"{sample_id}.{counter}",
                sample_id=sample_id,
                x=AXIS,
                y=self._absorbance(solution).astype(np.float32).astype(np.float64),
                kind=Kind.ABSORBANCE,
                instrument=INSTRUMENT,
                serial=self.serial,
                sample_name=sample_id,
                operator="Simulator",
                acquired=self.clock,
                background=background,
                resolution=4.0,
                scans=128,
                processing=(),
                condition=self.condition,
            )
            spectra.append(spectrum)
        return spectra

    def calibration_set(self, samples: int = 66, dilutions_only: bool = False) -> tuple[list[Spectrum], list[Standard]]:
        """Training samples in which iron and excipients vary apart (or do not), and six challenges for each product."""
        spectra, standards = [], []
        for sample_id, solution, split, product in self._design(samples, dilutions_only):
            spectra += self.measure(sample_id, solution)
            standards.append(Standard(sample_id, self.assay(solution), id_key(sample_id), split, product))
        return spectra, standards

    def _design(self, samples: int, dilutions_only: bool) -> Iterator[tuple[str, Solution, str, str]]:
        for product, label in PRODUCTS.items():
            for number, strength in enumerate(np.linspace(0.7, 1.3, samples // len(PRODUCTS)), 1):
                excipients = self.rng.uniform(0.8, 1.2, 3) * (label.sucrose, label.sorbitol, label.citrate)
                solution = label.diluted(strength) if dilutions_only else Solution(label.iron * strength, *excipients)
                yield f"{product}-cal{number:02}", solution, "train", product
            for percent in (80, 88, 96, 104, 112, 120):
                yield f"{product}-challenge{percent}", self.lot(product, percent), "challenge", product

    def _absorbance(self, solution: Solution) -> Array:
        s, normal = solution, self.rng.normal
        solutes = s.iron * (SULPHATE + 0.004 * s.iron * ION_PAIR)
        solutes += s.sucrose * SUCROSE + s.sorbitol * SORBITOL + s.citrate * CITRATE
        if s.foreign:
            solutes += s.foreign[1] * FOREIGN[s.foreign[0]]
        displaced = 6.3e-4 * (s.sucrose + s.sorbitol + s.citrate + s.iron)
        # Dissolved matter raises the refractive index, and with it the depth that the light reaches.
        wet = (solutes - displaced * WATER) * (1 + 0.15 * displaced) * self.gain * normal(1, 0.002)
        drift = normal(0, 5e-4) + normal(0, 2e-4) * _TILT + normal(0, 1e-3) * np.gradient(WATER) * 20
        air = normal(0, 1.5e-4) * self.vapour + normal(0, 1e-3) * self.carbon_dioxide
        seen = s.contact * wet - (1 - s.contact) * WATER + s.grease * GREASE + drift + air
        return self._aged(seen) + self.noise() * self.condition.noise / self.condition.energy

    def noise(self) -> Array:
        return self.rng.normal(0, NOISE)

    def _aged(self, seen: Array) -> Array:
        c = self.condition
        seen = seen * (1 + c.slope * _TILT)
        seen += c.vapour * self.vapour + c.carbon_dioxide * self.carbon_dioxide + c.ice * _ICE + c.curve * _CURVE
        if not c.shift:
            return seen
        from scipy.interpolate import CubicSpline

        return CubicSpline(AXIS[::-1], seen[::-1])(AXIS - c.shift)


def on_dirty_crystal(solution: Solution) -> Solution:
    return replace(solution, grease=0.01)
