"""Finding a measurement's test, and storing its prediction there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial

from qcdaemon.config import Instrument
from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.calibrations.choosing import is_for
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import FileVersion, Place, SampleName, Test
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Spectrum, id_key
from qcdaemon.store import batches, files, queues


@dataclass(frozen=True)
class StoredFile:
    id: int
    instrument: Instrument
    name: SampleName | None
    spectrum: Spectrum
    measured_on: str  # the instrument's name at the time, which may have left the settings

    @property
    def path(self) -> str:
        return self.spectrum.source

    @property
    def measurement(self) -> str:
        assert self.spectrum.measurement
        return self.spectrum.measurement


@dataclass(frozen=True)
class Placement:
    file: StoredFile
    test: Test
    sample: int


def stored_file(lab: Lab, version: FileVersion) -> StoredFile:
    """From the kept bytes."""
    assert version.sha256
    instrument = lab.instrument(version.instrument)
    spectrum = read_opus(lab.db.content(version.sha256), version.path)
    return StoredFile(version.id, instrument, instrument.read_name(spectrum.sample_id), spectrum, version.instrument)


def suits(lab: Lab, file: StoredFile, test: Test) -> bool:
    """Whether the file is processed as the test's calibration needs."""
    return lab.calibration(test.activation.digest).predictor.acquisition.processed_alike(file.spectrum)


def stored_versions(lab: Lab, measurement: str) -> list[StoredFile]:
    stored = [stored_file(lab, version) for version in files.versions(lab.db, measurement) if version.acquired]
    if not stored:
        raise Refusal("that file holds no spectrum that can be scored.")
    return stored


def best_version(lab: Lab, measurement: str, test: Test) -> StoredFile:
    """The first stored version that suits the test, or else the first."""
    stored = stored_versions(lab, measurement)
    return next((file for file in stored if suits(lab, file, test)), stored[0])


def score(lab: Lab, placements: Sequence[Placement]) -> None:
    """Store each prediction, and queue its batch to be judged."""
    alike = defaultdict(list)
    for placement in placements:
        alike[placement.test.activation.digest, placement.file.instrument.background_hours].append(placement)
    for (digest, hours), group in alike.items():
        spectra = [placement.file.spectrum for placement in group]
        predictions = lab.calibration(digest).predict(spectra, timedelta(hours=hours))
        for placement, prediction in zip(group, predictions, strict=True):
            file = placement.file
            provisional = bool(prediction.mismatch) and not suits(lab, file, placement.test)
            place = Place(placement.test.id, placement.sample, provisional)
            batches.add_result(lab.db, file.measurement, file.id, place, digest, prediction)
    for product, batch in dict.fromkeys((placement.test.product, placement.test.batch) for placement in placements):
        queues.judge_later(lab.db, product, batch)


class TestFinder:
    """Lasts for one transaction, so that what it has looked up cannot change."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._usable_activation = cache(partial(usable_activation, lab))
        self._is_for = cache(partial(is_for, lab))
        self._tests: dict[tuple[str, str], list[Test]] = {}
        self._times: dict[int, tuple[datetime, ...]] = {}  # by test: of its first and last spectra

    def test_for(self, name: SampleName, file: StoredFile) -> Test:
        """The batch's test that this spectrum belongs to, opened now if none has its instrument's calibration."""
        acquired = file.spectrum.acquired
        assert acquired
        specification = self._lab.settings.specifications[id_key(name.product)]
        activation = self._usable_activation(specification, file.measured_on)
        if name.key not in self._tests:
            self._tests[name.key] = batches.tests_of(self._lab.db, *name.key)
        tests = [test for test in self._tests[name.key] if self._is_for(test.activation, file.measured_on)]
        for test in sorted(tests, key=lambda test: (test.opened > acquired, test.opened)):
            if self._extend(test, acquired):
                return test
        for test in reversed(tests):
            revision = batches.latest_revision(self._lab.db, test.id)
            if revision and not revision.judgement.verdict.is_closed:
                return test  # it stays open, whatever `retest_days` says
        test = batches.add_test(self._lab.db, name, acquired, activation, specification)
        self._times[test.id] = ()
        self._tests[name.key].append(test)
        return test

    def _extend(self, test: Test, acquired: datetime) -> bool:
        """Take the time into the test, if the test then spans no more than `retest_days`."""
        if test.id not in self._times:
            self._times[test.id] = batches.span(self._lab.db, test.id)
        times = (*self._times[test.id], test.opened, acquired)
        if max(times) - min(times) > timedelta(test.specification.retest_days):
            return False
        self._times[test.id] = (min(times), max(times))
        return True
