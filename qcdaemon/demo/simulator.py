"""Simulated ATR spectra of ferrous sulphate drops and syrup against a water background."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from qcdaemon.calibration.library import SIMULATED
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.spectra import Array, Kind, Spectrum, id_key

INSTRUMENT = f"VERTEX 70 {SIMULATED}"
AXIS = np.linspace(3999.6, 399.2, 1868)
AAS_SCATTER = 0.005
LOT_SCATTER = 0.03  # of each excipient, from batch to batch


def _bands(*bands: tuple[float, float, float]) -> Array:
    """Bands of (centre, half width, height): mostly Gaussian, with Lorentzian wings."""
    offsets = [((AXIS - centre) / width, height) for centre, width, height in bands]
    return np.sum([height * (0.7 * np.exp2(-(u**2)) + 0.3 / (1 + u**2)) for u, height in offsets], axis=0)


# Absorbance for each mg/mL; sulphate's is for each mg/mL of iron.
_SULPHATE = 0.08 / 25 * _bands((1100, 32, 1), (612, 25, 0.35))
_ION_PAIR = 0.08 / 25 * _bands((1140, 28, 0.6), (1070, 25, 0.4), (981, 7, 0.15)) - 0.7 * _SULPHATE
_SUCROSE = 5e-4 * _bands(
    (1137, 14, 0.4), (1107, 14, 0.35), (1054, 20, 1), (998, 17, 0.85), (926, 13, 0.25), (1270, 35, 0.1),
    (1350, 40, 0.12), (1425, 30, 0.12), (2935, 45, 0.1),
)  # fmt: skip
_SORBITOL = 5e-4 * _bands(
    (1083, 18, 0.75), (1043, 19, 0.9), (1130, 14, 0.15), (890, 14, 0.12), (1320, 50, 0.12), (1415, 35, 0.16),
    (2945, 45, 0.12),
)  # fmt: skip
_CITRATE = 6e-4 * _bands((1720, 30, 1), (1580, 30, 0.3), (1398, 25, 0.35), (1225, 35, 0.7))
_WATER = _bands((3330, 190, 0.34), (1637, 42, 0.13), (2120, 130, 0.012), (560, 210, 0.45))
_VAPOUR = _bands(*((centre, 3, abs(np.sin(centre))) for centre in (*range(1380, 1900, 19), *range(3560, 3920, 23))))
_CARBON_DIOXIDE = _bands((2360, 10, 1), (2338, 12, 0.8), (668, 3, 0.5))
_GREASE = _bands((2920, 15, 1), (2851, 11, 0.6), (1742, 12, 0.7), (1462, 12, 0.3), (1260, 8, 0.5), (1160, 30, 0.35))
_NOISE = 4e-5 * (1 + _bands((2100, 170, 5), (400, 70, 8), (3330, 200, 1.5)))  # the diamond and water absorb there
_TILT = np.linspace(-1, 1, len(AXIS))


@dataclass(frozen=True)
class Solution:
    """What is on the crystal, in mg/mL."""

    iron: float
    sucrose: float
    sorbitol: float
    citrate: float
    grease: float = 0.0  # absorbance of a film left on the crystal
    contact: float = 1.0  # the share of the crystal that is wet

    def diluted(self, strength: float) -> "Solution":
        return Solution(*(strength * part for part in (self.iron, self.sucrose, self.sorbitol, self.citrate)))


# At label strength, as prepared: drops of 25 mg/mL iron diluted twofold; syrup of 4 g/100 mL FeSO₄·7H₂O neat.
PRODUCTS = {"DROPS": Solution(12.5, 100, 150, 4), "SYRUP": Solution(8.035, 260, 90, 2.5)}


class Simulator:
    def __init__(self, seed: int, start: datetime = datetime(2026, 1, 5, 8, tzinfo=UTC)) -> None:
        self.rng = np.random.default_rng(seed)
        self.clock = start
        self.serial = "1001"
        self.interval = timedelta(minutes=2)  # between spectra
        self.gain = 1.0  # the instrument's sensitivity; change it to simulate drift

    def lot(self, product: str, percent: float = 100) -> Solution:
        """A batch with this percentage of its iron, and excipients that vary as in manufacture."""
        label, factors = PRODUCTS[product], self.rng.normal(1, LOT_SCATTER, 3)
        return Solution(label.iron * percent / 100, *(factors * (label.sucrose, label.sorbitol, label.citrate)))

    def assay(self, solution: Solution) -> float:
        """The iron that AAS would report."""
        return round(solution.iron * self.rng.normal(1, AAS_SCATTER), 4)

    def measure(self, sample_id: str, solution: Solution, replicates: int = 3) -> list[Spectrum]:
        background = self.clock
        spectra = []
        for counter in range(replicates):
            self.clock += self.interval
            spectrum = Spectrum(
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
        solutes = s.iron * (_SULPHATE + 0.004 * s.iron * _ION_PAIR)
        solutes += s.sucrose * _SUCROSE + s.sorbitol * _SORBITOL + s.citrate * _CITRATE
        displaced = 6.3e-4 * (s.sucrose + s.sorbitol + s.citrate + s.iron)
        # Dissolved matter raises the refractive index, and with it the depth that the light reaches.
        wet = (solutes - displaced * _WATER) * (1 + 0.15 * displaced) * self.gain * normal(1, 0.002)
        drift = normal(0, 5e-4) + normal(0, 2e-4) * _TILT + normal(0, 1e-3) * np.gradient(_WATER) * 20
        air = normal(0, 1.5e-4) * _VAPOUR + normal(0, 1e-3) * _CARBON_DIOXIDE
        return s.contact * wet - (1 - s.contact) * _WATER + s.grease * _GREASE + drift + air + normal(0, _NOISE)


def on_dirty_crystal(solution: Solution) -> Solution:
    return replace(solution, grease=0.01)
