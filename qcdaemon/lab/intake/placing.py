"""Placing a stored measurement in its batch and scoring it, or holding it."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from qcdaemon.config import Instrument
from qcdaemon.formats.names import possible_batches
from qcdaemon.formats.opus import may_be_remains_of, read_opus, without_counter
from qcdaemon.lab.calibrations.activating import usable_activation
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Activation, Hold, HoldKind, SampleName, Specification, Test
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Spectrum
from qcdaemon.store import batches, files, queues
from qcdaemon.store.database import Row, stamp, to_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoredFile:
    id: int
    instrument: Instrument
    path: str
    name: SampleName | None
    spectrum: Spectrum


@dataclass(frozen=True)
class Placement:
    file: StoredFile
    test: Test
    sample: int


def stored_file(lab: Lab, row: Row) -> StoredFile:
    """From the kept bytes. An instrument that has left the settings gets the first one's."""
    instrument = lab.settings.instrument_named(row["instrument"]) or lab.settings.instrument[0]
    spectrum = read_opus(lab.db.content(row["sha256"]), row["path"])
    return StoredFile(row["id"], instrument, row["path"], instrument.read_name(spectrum.sample_id), spectrum)


class Placer:
    """Serves one transaction, so that what it looks up cannot change under it."""

    def __init__(self, lab: Lab) -> None:
        self.lab, self.db = lab, lab.db
        self._activations: dict[Specification, Activation | Refusal] = {}
        self._tests: dict[tuple[str, str], list[Test]] = {}
        self._spans: dict[int, tuple[datetime, ...]] = {}
        self._unscored: dict[str, Placement] = {}  # by measurement; scored together, for speed
        self._holds_exist = files.any_hold_open(lab.db)

    def place(self, stored: Sequence[StoredFile]) -> None:
        for file in stored:
            if file.spectrum.measurement in self._unscored:
                self._score_waiting()
            self._place(file)
        self._score_waiting()

    def _place(self, file: StoredFile) -> None:
        measurement, name = file.spectrum.measurement or "", file.name
        versions = files.versions(self.db, measurement)
        specification = name and self.lab.settings.specification(name.product)
        current = batches.current_result(self.db, measurement) if len(versions) > 1 else None
        earlier = [
            SampleName(row["product"], row["batch"], 1)
            for row in versions
            if row["id"] < file.id and row["product"] and (current or self.lab.settings.specification(row["product"]))
        ]
        test = batches.test(self.db, current["test"]) if current else None
        if test:
            earlier.append(SampleName(test.product, test.batch, 1))
        # Under an unknown product, as in "Copy of DROPS_B1_1", the batch alone tells whether the name is another.
        part = slice(0 if specification else 1, 2)
        if name and earlier and name.key[part] not in [other.key[part] for other in earlier]:
            cause = (
                f"This measurement is also filed under {earlier[-1].product} {earlier[-1].batch}. "
                "Have it reassigned to the batch that it belongs to."
            )
            self.hold(file.id, file.path, name, HoldKind.CONFLICT, cause, also=earlier[-1])
        elif current and test:
            acquisition = self.lab.calibration(test.activation.digest).predictor.acquisition
            if current["provisional"] and acquisition.processed_alike(file.spectrum):
                self._unscored[measurement] = Placement(file, test, current["sample"])
            self._end_mended(measurement)
        elif not name:
            cause = f"Its name does not fit the pattern {file.instrument.names}. Rename the file."
            self.hold(file.id, file.path, name, HoldKind.NAME, cause)
        elif not specification:
            codes = ", ".join(product.code for product in self.lab.settings.product)
            cause = f'"{name.product}" is not a product here ({codes}). Rename the file, or add the product.'
            self.hold(file.id, file.path, name, HoldKind.NAME, cause)
        else:
            try:
                self._unscored[measurement] = Placement(file, self.test_for(name, file.spectrum), name.sample)
                self._end_mended(measurement)
            except Refusal as refusal:
                self.hold(file.id, file.path, name, HoldKind.CALIBRATION, refusal.sentence)

    def test_for(self, name: SampleName, spectrum: Spectrum) -> Test:
        """The batch's test that this spectrum falls in, opened now if there is none."""
        specification, acquired = self.lab.settings.specifications[name.key[0]], spectrum.acquired
        assert acquired
        activation = self._usable_activation(specification)
        if name.key not in self._tests:
            self._tests[name.key] = batches.tests_of(self.db, *name.key)
        tests = self._tests[name.key]
        for test in sorted(tests, key=lambda test: (test.opened > acquired, test.opened)):
            if test.id not in self._spans:
                self._spans[test.id] = batches.span(self.db, test.id)
            times = (*self._spans[test.id], test.opened, acquired)
            if max(times) - min(times) <= timedelta(test.specification.retest_days):
                self._spans[test.id] = (min(times), max(times))
                return test
        product, batch = name.key
        number = self.db.add("test", product=product, batch=batch, label=name.batch, opened=stamp(acquired))
        basis = batches.add_basis(self.db, number, activation, specification)
        self._spans[number] = ()
        tests.append(Test(number, product, batch, name.batch, acquired, basis, specification, activation))
        return tests[-1]

    def best_version(self, measurement: str, test: Test | None = None) -> StoredFile:
        """The first stored version that is processed as the test's calibration needs, or else the first."""
        stored = [stored_file(self.lab, row) for row in files.versions(self.db, measurement) if row["acquired"]]
        if not stored:
            raise Refusal("that file holds no spectrum that can be scored.")
        acquisition = test and self.lab.calibration(test.activation.digest).predictor.acquisition
        return next((file for file in stored if acquisition and acquisition.processed_alike(file.spectrum)), stored[0])

    def score(self, placements: Sequence[Placement]) -> None:
        alike = defaultdict(list)
        for placement in placements:
            alike[placement.test.activation.digest, placement.file.instrument.background_hours].append(placement)
        for (digest, hours), group in alike.items():
            calibration = self.lab.calibration(digest)
            predictions = calibration.predict([placement.file.spectrum for placement in group], timedelta(hours=hours))
            for placement, prediction in zip(group, predictions, strict=True):
                spectrum = placement.file.spectrum
                self.db.add(
                    "result",
                    measurement=spectrum.measurement,
                    file=placement.file.id,
                    test=placement.test.id,
                    sample=placement.sample,
                    digest=digest,
                    prediction=to_json(prediction),
                    provisional=bool(prediction.mismatch)
                    and not calibration.predictor.acquisition.processed_alike(spectrum),
                )
        for key in dict.fromkeys((placement.test.product, placement.test.batch) for placement in placements):
            queues.judge_later(self.db, *key)

    def hold(
        self, file: int, path: str, name: SampleName | None, kind: HoldKind, cause: str, also: SampleName | None = None
    ) -> None:
        standing = files.holds_on_file(self.db, file)
        if any(hold.cause == cause for hold in standing):
            return
        self.end(standing, "its cause changed")
        self._holds_exist = True
        log.warning("held %s: %s", path, cause)
        keys = [named.key for named in (name, also) if named] or [
            ("", batch) for batch in possible_batches(without_counter(path))
        ]
        for product, batch in keys or [("", "")]:
            known = product if product in self.lab.settings.specifications else None
            self.db.add("hold", file=file, kind=kind, cause=cause, product=known, batch=batch or None)
            queues.judge_any_product_later(self.db, batch)

    def end(self, holds: Sequence[Hold], why: str, signature: int | None = None) -> None:
        for hold in holds:
            self.db.add("hold_end", hold=hold.id, why=why, signature=signature)
            if hold.batch:
                queues.judge_any_product_later(self.db, hold.batch)

    def end_damage(self, instrument: Instrument, path: str, data: bytes) -> None:
        """The file now holds `data`. Another measurement saved over a damaged one does not bring that one back."""
        for hold in files.holds_on_path(self.db, instrument.name, path) if self._holds_exist else ():
            if hold.kind is HoldKind.DAMAGED and (
                not hold.sha256 or may_be_remains_of(self.db.content(hold.sha256), data)
            ):
                self.end([hold], "the file was replaced")

    def _end_mended(self, measurement: str) -> None:
        if self._holds_exist:
            holds = files.holds_on_measurement(self.db, measurement)
            self.end([hold for hold in holds if hold.kind is not HoldKind.CONFLICT], "the measurement was placed")

    def _usable_activation(self, specification: Specification) -> Activation:
        if specification not in self._activations:
            try:
                self._activations[specification] = usable_activation(self.lab, specification)
            except Refusal as refusal:
                self._activations[specification] = refusal
        found = self._activations[specification]
        if isinstance(found, Refusal):
            raise Refusal(*found.args)
        return found

    def _score_waiting(self) -> None:
        self.score(list(self._unscored.values()))
        self._unscored.clear()
