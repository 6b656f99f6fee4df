"""Whether the instrument was right when a test was measured, from the stored runs, maintenance and checks."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from functools import cache, cached_property, partial

from qcdaemon.lab.calibrations.control_runs import timeline, update_runs
from qcdaemon.lab.calibrations.looking_back import right_until
from qcdaemon.lab.calibrations.suspensions import due_date, suspensions
from qcdaemon.lab.site import Lab
from qcdaemon.quality.controls import Timeline, with_exemption
from qcdaemon.quality.looking_back import check_ground, control_grounds, maintenance_ground
from qcdaemon.quality.samples import Sample
from qcdaemon.records.batches import Activation, Reading, Test
from qcdaemon.records.checks import CalibrationStatus, Suspension
from qcdaemon.records.controls import Proof, ProofKind, Spectrometer
from qcdaemon.records.doubts import Ground
from qcdaemon.store import batches, controls


class Instruments:
    """What is known of them. It lasts for one transaction, so that many batches share what it reads."""

    def __init__(self, lab: Lab, now: datetime) -> None:
        self._lab = lab
        self._now = now
        self._scored: set[tuple[int, date, date, frozenset[str]]] = set()
        self._timelines: dict[tuple[str, Spectrometer], Timeline] = {}
        self._right_until = cache(partial(right_until, lab))
        self._due_date = cache(partial(due_date, lab))

    def proofs(self, test: Test, readings: Sequence[Reading]) -> dict[int, Proof]:
        readings = [reading for reading in readings if not reading.invalidated]
        if not readings:
            return {}
        self._score_controls(test.activation, readings)
        decided = batches.decided_before_controls(self._lab.db, test.id)
        proofs = {}
        for reading in readings:
            exemption = None
            if reading.first_entry <= decided:
                exemption = ProofKind.BEFORE_CONTROLS
            elif self._is_waived(test.activation, reading):
                exemption = ProofKind.WAIVED
            proofs[reading.id] = with_exemption(self._timeline(test, reading), reading.acquired, exemption)
        return proofs

    def grounds(self, test: Test, samples: Iterable[Sample], proofs: Mapping[int, Proof]) -> Iterator[Ground]:
        """What was learnt about the instrument after the test's spectra were measured."""
        for sample in samples:
            for reading in sample.counted:
                time = reading.acquired
                proof = proofs[reading.id]
                events = self._timeline(test, reading)
                yield from control_grounds(
                    sample, time, proof, events, partial(self._right_until, reading.instrument, "")
                )
                if ground := maintenance_ground(sample, time, proof, events):
                    yield ground
                for suspension in self._suspensions_of(test, reading):
                    if ground := check_ground(sample, time, suspension):
                        yield ground

    def status(self, test: Test, reading: Reading) -> CalibrationStatus:
        digest = test.activation.digest
        if any(suspension.holds_for(digest) for suspension in self._suspensions_of(test, reading)):
            return CalibrationStatus.SUSPENDED
        if self._now > self._due_date(digest, reading.instrument, self._now):
            return CalibrationStatus.OVERDUE
        return CalibrationStatus.IN_FORCE

    @cached_property
    def _suspensions(self) -> list[Suspension]:
        return suspensions(self._lab)

    def _suspensions_of(self, test: Test, reading: Reading) -> Iterator[Suspension]:
        for suspension in self._suspensions:
            if suspension.product != test.product or test.activation.digest in suspension.cleared:
                continue
            serials = suspension.check.serials if suspension.instrument == suspension.check.instrument else ()
            has_its_name = reading.instrument == suspension.check.instrument  # which may since have changed
            if has_its_name or self._lab.was_measured_on(reading, suspension.instrument, serials):
                yield suspension

    def _is_waived(self, activation: Activation, reading: Reading) -> bool:
        serials = self._lab.calibration(activation.digest).serials
        return activation.control_waived and (not serials or reading.spectrometer.serial in serials)

    def _score_controls(self, activation: Activation, readings: Sequence[Reading]) -> None:
        """The test's calibration may not have been the active one when they came."""
        times = [reading.acquired for reading in readings]
        instruments = frozenset(reading.instrument for reading in readings)
        key = activation.id, min(times).date(), max(times).date(), instruments
        if key not in self._scored:
            self._scored.add(key)
            if update_runs(self._lab, activation, min(times), max(times), instruments):
                self._timelines.clear()

    def _timeline(self, test: Test, reading: Reading) -> Timeline:
        key = test.activation.digest, reading.spectrometer
        if key not in self._timelines:
            db = self._lab.db
            self._timelines[key] = timeline(controls.runs(db, key[0]), controls.maintenance(db), key[1])
        return self._timelines[key]
