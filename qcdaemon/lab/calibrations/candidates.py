"""A candidate: the active calibration, moved by the samples that AAS has measured since."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from qcdaemon.calibration.fitting import Progress
from qcdaemon.calibration.library import Library, gather
from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.moving import move, recipe_of
from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.activating import Suitability, suitability_by_product
from qcdaemon.lab.calibrations.building import require_qcal_name, save_calibration
from qcdaemon.lab.calibrations.choosing import activation_for
from qcdaemon.lab.calibrations.pairing import Match, matches
from qcdaemon.lab.site import Lab
from qcdaemon.quality.agreement import MIN_PAIRS
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.checks import Outcome
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Flag
from qcdaemon.store import calibrations, checks


@dataclass(frozen=True)
class Candidate:
    calibration: Calibration
    fits: list[Suitability]


def build_candidate(
    lab: Lab,
    name: str,
    out: Path,
    flagged: bool = False,
    progress: Progress = lambda stage: None,
    instrument: str | None = None,
) -> Candidate:
    """Writes the candidate and its report; the site is not changed. `flagged` allows samples with flagged spectra."""
    require_qcal_name(out)
    instrument = lab.settings.require_instrument(instrument).name if instrument else None
    activation = activation_for(lab, name, instrument) if instrument else calibrations.require_active(lab.db, name)
    built = moved_by_pairs(lab, lab.calibration(activation.digest), instrument, flagged, progress)
    fits = suitability_by_product(lab, built, name)
    return Candidate(save_calibration(built, out, {fit.specification.code: fit.gates for fit in fits}), fits)


def moved_by_pairs(
    lab: Lab, active: Calibration, instrument: str | None, flagged: bool, progress: Progress
) -> Calibration:
    if any(standard.constituents for standard in active.library.standards):
        raise Refusal(
            "the calibration needs further constituents, which AAS results do not give.",
            hint="Use `qcdaemon calibrate`.",
        )
    own = [match for match in matches(lab) if match.test and match.test.activation.digest == active.digest]
    usable = [match for match in own if match.pair or (flagged and match.reference)]
    usable = [match for match in usable if instrument in (None, match.readings[0].instrument)]
    if not usable:
        raise Refusal(
            "the calibration has no new pairs to learn from. Import AAS results for batches that it measured."
        )
    measured_on = sorted({match.readings[0].instrument for match in usable} & {i.name for i in lab.settings.instrument})
    if len(measured_on) > 1:
        raise Refusal(f"its pairs are from {' and '.join(measured_on)}. Name one.", hint="Use --instrument.")
    agreed, latest = _by_time(lab, active, usable)
    library = active.library.joined(_gathered(lab, active, agreed)) if agreed else active.library
    return move(active, library, _gathered(lab, active, latest), recipe_of(active), progress)


def _by_time(lab: Lab, active: Calibration, usable: Sequence[Match]) -> tuple[list[Match], list[Match]]:
    """Those that an OK check showed to agree with the old data, and those since, which show the instrument today."""
    agreed = set()
    for check in checks.with_outcome(lab.db, Outcome.OK).values():
        if check.digest == active.digest:
            agreed |= {measurement for pair in check.pairs for measurement in pair.measurements}
    is_agreed = [match.readings[0].measurement in agreed for match in usable]
    start = max((number + 1 for number, found in enumerate(is_agreed) if found), default=0)
    if start == len(usable):  # nothing has changed
        start = max(0, start - MIN_PAIRS)
    return list(compress(usable[:start], is_agreed)), list(usable[start:])


def _gathered(lab: Lab, active: Calibration, found: Sequence[Match]) -> Library:
    """A batch is one group, so that no sample is judged by a model that saw its sister."""
    standards: list[Standard] = []
    spectra = []
    for match in found:
        assert match.test and match.reference
        test = match.test
        name = (
            f"{match.name}, test {test.id}" if any(known.sample_id == match.name for known in standards) else match.name
        )
        standards.append(Standard(name, match.reference, f"{test.product} {test.batch}", "train", test.product))
        for reading in match.readings:
            if {Flag.ACQUISITION, Flag.SIGNAL}.isdisjoint(reading.prediction.flags):
                spectra.append(replace(read_opus(lab.db.content(reading.sha256), reading.file), sample_id=name))
    return gather(spectra, standards, like=active.library)
