"""Simulated calibrations put to the test: ageing, foreign substances, and a new crystal."""

from dataclasses import replace

import numpy as np

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.moving import move
from qcdaemon.calibration.recipe import Recipe, load_recipe
from qcdaemon.demo.simulator import PRODUCTS, Condition
from qcdaemon.demo.substances import FOREIGN, GREASE
from qcdaemon.records.calibrations import Standard

AGEING = {
    "twice the noise": Condition(noise=2),
    "0.03 of CO₂": Condition(carbon_dioxide=0.03),
    "0.001 of vapour": Condition(vapour=0.001),
    "0.001 of ice": Condition(ice=0.001),
    "0.001 of a curved baseline": Condition(curve=0.001),
    "a shift of 0.2 cm⁻¹": Condition(shift=0.2),
}
LEVELS = np.geomspace(1e-4, 0.3, 80)  # of a foreign substance, in absorbance


def clean(simulator):
    return simulator.calibration_set()


def with_a_blank(simulator):
    spectra, standards = simulator.calibration_set()
    spectra += simulator.measure("water", simulator.lot("DROPS").diluted(0))
    return spectra, [*standards, Standard("water", 0, "WATER", "train")]


def with_dirt(simulator, dirt=None):
    """On 5% of the standards' spectra: grease, unless `dirt` gives other spectra."""
    spectra, standards = simulator.calibration_set()
    trained = [number for number, spectrum in enumerate(spectra) if "-cal" in spectrum.sample_id]
    for number in simulator.rng.choice(trained, len(trained) // 20 + 1, replace=False):
        film = simulator.rng.uniform(0.002, 0.01) * GREASE if dirt is None else simulator.rng.choice(dirt)
        spectra[number] = replace(spectra[number], y=spectra[number].y + film)
    return spectra, standards


def calibrated(simulator, standards=clean):
    return build(gather(*standards(simulator)), load_recipe("iron-atr"), "mg/mL")


def unflagged_moves(calibration, simulator, percents=(90, 100, 110)):
    """By substance: the most that it moves a single spectrum's result with no flag, in percent of the label."""
    moves = dict.fromkeys(FOREIGN, 0.0)
    for product, label in PRODUCTS.items():
        for percent in percents:
            plain = simulator.measure("batch", simulator.lot(product, percent), 1)[0].y
            for name, substance in FOREIGN.items():
                spectra = plain + np.append(0, LEVELS)[:, None] * substance
                values, flagged = calibration.predictor.screen(spectra[:, ::-1])
                moves[name] = max(moves[name], 100 * np.abs(values - values[0])[~flagged].max(initial=0) / label.iron)
    return moves


def fit_a_new_crystal(simulator):
    simulator.gain = 1.06
    simulator.condition = Condition(slope=0.03, shift=0.6)


def new_samples(simulator, count=10):
    spectra, standards = [], []
    for number in range(count):
        product = list(PRODUCTS)[number % 2]
        solution = simulator.lot(product, simulator.rng.uniform(90, 110))
        spectra += simulator.measure(f"new{number}", solution)
        standards.append(Standard(f"new{number}", simulator.assay(solution), f"NEW{number}", "train", product))
    return spectra, standards


def moved(calibration, spectra, standards):
    new = gather(spectra, standards, like=calibration.library)
    return move(calibration, calibration.library, new, Recipe.model_validate_json(calibration.recipe), lambda _: None)


def error_and_flags(calibration, simulator, count):
    """Of single spectra of batches at 90-110%: the root mean square error and the share flagged, both in percent."""
    errors, flagged = [], []
    for number in range(count):
        product = list(PRODUCTS)[number % 2]
        solution = simulator.lot(product, simulator.rng.uniform(90, 110))
        (prediction,) = calibration.predict(simulator.measure("batch", solution, 1))
        errors.append((prediction.value - solution.iron) / PRODUCTS[product].iron)
        flagged.append(bool(prediction.flags))
    return 100 * np.sqrt(np.mean(np.square(errors))), 100 * np.mean(flagged)
