"""Gathering what counts for and against a test from the stored records."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from qcdaemon.lab.batches.proofs import Instruments
from qcdaemon.lab.batches.scoring import stored_file
from qcdaemon.lab.calibrations.choosing import activation_for, is_for
from qcdaemon.lab.site import Lab
from qcdaemon.quality import grounds
from qcdaemon.quality.limits import Limits, limits_of
from qcdaemon.quality.references import bound_test, reference_result
from qcdaemon.quality.verdicts import Evidence, judge, samples_of
from qcdaemon.records.batches import HoldKind, Reading, Revision, Test, Verdict
from qcdaemon.records.doubts import Doubt, Ground, Mention, MentionKind
from qcdaemon.records.errors import Refusal
from qcdaemon.records.ids import plain_id
from qcdaemon.records.references import Reference, ReferenceState
from qcdaemon.store import batches, doubts, files, mentions, queues, references


@dataclass(frozen=True)
class Batch:
    product: str
    batch: str
    tests: list[Test]
    results: list[Reference]  # by AAS, in every state


class Gatherer:
    """It lasts for one transaction, so that many batches share what it reads."""

    def __init__(self, lab: Lab, now: datetime) -> None:
        self._lab = lab
        self._db = lab.db
        self.instruments = Instruments(lab, now)

    def batch(self, product: str, batch: str) -> Batch:
        """An AAS result is bound to its test as soon as there is one, and never moves."""
        tests = batches.tests_of(self._db, product, batch)
        results = []
        for result in references.of_batch(self._db, product, batch):
            if result.test is None and (test := bound_test(result, tests, self._lab.settings.site.zone)):
                references.bind(self._db, result.id, test.id)
                self._db.audit(f"AAS result {result.id} bound to its test", test.name, f"test {test.id}")
                result = replace(result, test=test.id)
            results.append(result)
        return Batch(product, batch, tests, results)

    def evidence(self, batch: Batch, test: Test) -> Evidence:
        """A settlement holds only while an AAS result that its signer saw does."""
        found = []
        entries = []
        for result in batch.results:
            if result.test == test.id and result.state is ReferenceState.ACCEPTED:
                with suppress(Refusal):  # the product's unit has changed since, which is a doubt
                    found.append(reference_result(result, limits_of(test.specification)))
                    entries.append(result.entry)
        readings = batches.readings(self._db, test.id)
        return Evidence(
            specification=test.specification,
            unit=self._lab.calibration(test.activation.digest).unit,
            readings=readings,
            references=found,
            settled=bool(entries) and entries[0] < batches.settled_at(self._db, test.id),
            proofs=self.instruments.proofs(test, readings),
        )

    def grounds(self, batch: Batch, test: Test, evidence: Evidence, is_being_measured: bool) -> Iterator[Ground]:
        """All but those from the batch's other tests."""
        if not evidence.readings:
            return  # it is withdrawn; they come back if it is measured again
        samples = samples_of(evidence)
        yield from self.instruments.grounds(test, samples, evidence.proofs)
        yield from grounds.held_files(files.holds_naming(self._db, batch.product, batch.batch))
        yield from grounds.results_not_counted(batch.results, evidence.limits)
        yield from grounds.unused_estimates(samples, is_being_measured)
        yield from grounds.odd_readings(samples, self._is_too_early)
        yield from grounds.preparations_differ(samples, evidence.limits)
        yield from filter(None, self._moved_away(batch, evidence))
        yield from filter(None, self._mentions(batch, test, evidence))
        yield from self._similar_ids(batch, evidence.limits)
        yield from grounds.lost_under_similar_ids(self._lost_records, batch.product, batch.batch, evidence.limits)

    def restore_doubts(self, test: Test) -> list[Doubt]:
        return [
            doubt for doubt in self._on_every_test if not batches.had_verdict_before(self._db, test.id, doubt.entry)
        ]

    @cached_property
    def _on_every_test(self) -> list[Doubt]:
        return doubts.on_every_test(self._db)

    @cached_property
    def _mentioned(self) -> str:
        return mentions.all_names(self._db)

    @cached_property
    def _lost_records(self) -> list[Mention]:
        return mentions.lost_records(self._db)

    def _is_too_early(self, reading: Reading) -> bool:
        is_early = self._lab.is_before_since(self._lab.instrument(reading.instrument), reading.acquired)
        return is_early and files.was_held(self._db, reading.measurement, HoldKind.TIME)

    def _moved_away(self, batch: Batch, evidence: Evidence) -> Iterator[Ground | None]:
        for reading, there in batches.moved_away(self._db, batch.product, batch.batch):
            what = f"{reading.file} was reassigned to {there.name}."
            yield grounds.estimate_elsewhere(reading.measurement, reading.prediction, evidence, what)

    def _mentions(self, batch: Batch, test: Test, evidence: Evidence) -> Iterator[Ground | None]:
        if plain_id(batch.batch) not in self._mentioned:
            return
        for mention in mentions.of_batch(self._db, batch.product, batch.batch):
            match mention.kind:
                case MentionKind.AAS_ROW | MentionKind.EMPTY_AAS_ROW:
                    yield grounds.row_not_accepted(mention, batch.results, evidence.limits)
                case MentionKind.AAS_FILE:
                    yield grounds.file_not_read(mention, batch.batch, batch.results, evidence.limits)
                case MentionKind.SPECTRUM:
                    yield self._spectrum_elsewhere(mention, batch, test, evidence)
                case MentionKind.LOST_RECORD:
                    yield grounds.lost_record(mention, evidence.limits)

    def _spectrum_elsewhere(self, mention: Mention, batch: Batch, test: Test, evidence: Evidence) -> Ground | None:
        assert mention.file
        file = stored_file(self._lab, files.numbered(self._db, mention.file))
        place = batches.place_of(self._db, file.measurement)
        if place and any(own.id == place.test for own in batch.tests):
            return None
        if any(
            hold.measurement == file.measurement for hold in files.holds_naming(self._db, batch.product, batch.batch)
        ):
            return None  # the hold is a doubt already
        activation = test.activation
        if not is_for(self._lab, activation, file.measured_on):
            with suppress(Refusal):  # with no calibration of its own, a rough estimate is safer than none
                activation = activation_for(self._lab, activation.name, file.measured_on)
        calibration = self._lab.calibration(activation.digest)
        (prediction,) = calibration.predict([file.spectrum])
        in_its_unit = replace(evidence, unit=calibration.unit)
        return grounds.estimate_elsewhere(file.measurement, prediction, in_its_unit, mention.text)

    def _similar_ids(self, batch: Batch, limits: Limits) -> Iterator[Ground]:
        """Each ground's key names the failing AAS results, so that one which QA has not seen raises a new doubt."""
        for name in mentions.similar_batches(self._db, batch.product, batch.batch):
            other = self.batch(batch.product, name)
            unanswered = other.results
            for test in other.tests:
                stored = batches.latest_revision(self._db, test.id)
                verdicts = list(self._verdicts_of(other, test, stored))
                unanswered = [
                    r for r in unanswered if r.test != test.id or not grounds.is_in_verdict(r, stored, verdicts)
                ]
                failing = grounds.failing_ids([r for r in other.results if r.test == test.id], limits)
                for verdict in verdicts:
                    if verdict in (Verdict.OOS, Verdict.INVALID):
                        yield grounds.similar_id(test.name, f"{test.id} {failing}", verdict)
            if failing := grounds.failing_ids(unanswered, limits):
                yield grounds.similar_result(f"{batch.product} {name}", f"{name} {failing}")

    def _verdicts_of(self, batch: Batch, test: Test, stored: Revision | None) -> Iterator[Verdict]:
        """The stored one; and, if it has yet to be judged in this round, the one that it is about to get."""
        if stored:
            yield stored.judgement.verdict
        if queues.is_queued(self._db, batch.product, batch.batch):
            yield judge(self.evidence(batch, test)).verdict
