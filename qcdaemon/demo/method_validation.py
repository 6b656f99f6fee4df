"""A simulated method validation: three levels of drops, on two days by two analysts."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.simulator import Simulator
from qcdaemon.formats.files import write_bytes
from qcdaemon.lab.calibrations.method_validations import add_validation, sign_validation, validation_report
from qcdaemon.lab.calibrations.validating import read_inputs
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.signing import unsigned
from qcdaemon.records.method_validations import Criteria, StoredValidation
from qcdaemon.store import calibrations

SEED = 7
LEVELS = (80, 100, 120)
ANALYSTS = ("Analyst 1", "Analyst 2")


def validate_method(lab: Lab, folder: Path, now: datetime) -> StoredValidation:
    """Of the active calibration "iron", at a site with no accounts yet. The files and report.html are left in `folder`.

    It has a simulator of its own, so that the story's other results do not depend on it.
    """
    write_study(folder, Simulator(SEED, start=now.replace(microsecond=0) - timedelta(days=2)))
    digest = calibrations.require_active(lab.db, "iron").digest
    inputs = read_inputs([folder / "spectra"], folder / "reference.csv")
    added = add_validation(lab, digest, inputs, Criteria(), unsigned("Protocol of the simulated lab", now))
    signed = sign_validation(lab, added.id, unsigned("The simulated validation was reviewed", now))
    write_bytes(folder / "report.html", validation_report(lab, signed))
    return signed


def write_study(folder: Path, simulator: Simulator, gains: Sequence[float] = (1, 1), product: str = "DROPS") -> None:
    """`spectra` and `reference.csv`. There is a day for each gain, on which each analyst measures each level once."""
    rows: list[Sequence[object]] = [("sample_id", "value", "product", "level")]
    start = simulator.clock
    for day, gain in enumerate(gains):
        simulator.clock = start + timedelta(days=day)
        simulator.gain = gain
        for analyst in ANALYSTS:
            for level in LEVELS:
                sample_id = f"val{len(rows):02}"
                solution = simulator.lot("DROPS", level)
                rows.append((sample_id, simulator.assay(solution), product, level))
                for spectrum in simulator.measure(sample_id, solution):
                    write_bytes(folder / "spectra" / spectrum.source, write_opus(replace(spectrum, operator=analyst)))
    with (folder / "reference.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
