"""Checks against AAS on simulated pairs and on real instruments."""

from collections import Counter
from datetime import UTC, datetime

import numpy as np

from qcdaemon.quality.agreement import assess
from qcdaemon.records.checks import Outcome, Pair
from tests.support import sets

WHEN = datetime(2026, 1, 1, tzinfo=UTC)
MARGIN = 2.0  # for limits of ±6%
REAL = {
    "tablets": ([(600, 1638)], ["spectra_1.csv", "spectra_2.csv"]),
    "corn": ([], ["spectra_m5.csv", "spectra_mp5.csv", "spectra_mp6.csv"]),
}


def pairs_of(percents, validated):
    return [Pair(f"B{n}", WHEN, 100 + percent, 100, validated, 2 * validated) for n, percent in enumerate(percents)]


def suspended(bias, scatter, validated, seed=0, checks=1000):
    rng = np.random.default_rng(seed)
    outcomes = (assess(pairs_of(rng.normal(bias, scatter, 10), validated), MARGIN).outcome for _ in range(checks))
    return sum(outcome is Outcome.FAILED for outcome in outcomes) / checks


def real_drift(data, name):
    """For each instrument: the share of test spectra flagged, and the outcomes of checks on ten unflagged at a time."""
    regions, instruments = REAL[name]
    calibration, rows = sets.calibrated(data, name, *regions), sets.reference(data, name)
    for instrument in instruments:
        spectra = [s for s in sets.spectra(data, name, instrument) if rows[s.sample_id]["split"] == "test"]
        pairs = [
            Pair(s.sample_id, WHEN, p.value, known, calibration.validation.uncertainty.sd(known), p.uncertainty)
            for s, p in zip(spectra, calibration.predict(spectra), strict=True)
            if not p.flags and (known := float(rows[s.sample_id]["value"]))
        ]
        margin = 20 / 6  # for limits of ±10%
        outcomes = Counter(assess(pairs[n : n + 10], margin).outcome.value for n in range(0, len(pairs) - 9, 10))
        yield instrument, 1 - len(pairs) / len(spectra), outcomes
