"""One site's history. Each step acts on the site, and writes the truth of what it did in the ledger."""

import re
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from datetime import timedelta

from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.audit import backups, restoring
from qcdaemon.lab.audit.verifying import verify
from qcdaemon.lab.batches import actions
from qcdaemon.lab.intake import reassigning
from qcdaemon.lab.intake.holds import held_files
from qcdaemon.lab.intake.references import decide_reference, import_references
from qcdaemon.lab.site import Lab
from qcdaemon.records.accounts import Role, Signature
from qcdaemon.records.batches import SampleName, Use
from qcdaemon.records.errors import Refusal
from qcdaemon.store import batches, doubts, outbox, queues, references
from tests.support.histories.ledger import Failing, Ledger, Run

LOW = ("85%", "91%")
QA = ("qa",)
NAMES = {"plain": "DROPS_{}_{}", "ignored": "test_DROPS_{}_{}", "mistyped": "DORPS_{}_{}"}
CLOCKS = {
    "right": timedelta(),
    "3 hours behind": timedelta(hours=-3),
    "3 hours ahead": timedelta(hours=3),
    "a month behind": timedelta(days=-30),
    "a month ahead": timedelta(days=30),
    "reset to 2001": timedelta(days=-25 * 365),
}
AAS_HEADER = "sample_id,value,unit,dilution,type"
AAS_ROWS = {
    "good": "DROPS_{}_{},5.0,mg/L,5000,",
    "another good": "DROPS_{}_{},4.95,mg/L,5000,",
    "failing": "DROPS_{}_{},4.4,mg/L,5000,",
    "<LOD": "DROPS_{}_{},<LOD,mg/L,5000,",
    "no dilution": "DROPS_{}_{},4.25,mg/L,,",
    "no sample": "DROPS_{},4.26,mg/L,5000,",
    "type QC": "DROPS_{}_{},4.27,mg/L,5000,QC",
}
SETTINGS = {  # each change goes one way, and the next time back
    "manager": ('\nreports_to = ["manager@', '\nreports_to = ["head@'),
    "ignore B2": ('ignore = ["test*"', 'ignore = ["*B2*", "test*"'),
    "ignore typos": ('"test*"]', '"test*", "DORPS*"]'),
    "time zone": ("Europe/Berlin", "America/Los_Angeles"),
    "limits": ('["94.0 %", "106.0 %"]', '["95.0 %", "105.0 %"]'),
    "retest days": ("replicates = 3 ", "retest_days = 1\nreplicates = 3 "),
}


@dataclass
class Measured:
    """A set of spectra, and where its files are now."""

    sample: int
    measurements: list[str]
    paths: list


class History:
    """Where a step takes a number `which`, it picks from what is there, counting from the latest."""

    def __init__(self, stage, is_control_waived):
        self.stage = stage
        self.site = stage.fresh_site(is_control_waived)
        self.ledger = Ledger(is_control_waived)
        self.sets = []
        self.lines = []
        self.backup = None
        self._clock = "right"
        self._changed = set()
        self._counters = Counter()  # by sample id
        self._samples = set()  # that have spectra, by batch and number
        self._taken = 0

    @property
    def lab(self):
        return self.site.lab

    @property
    def has_held_files(self):
        return bool(held_files(self.lab))

    @property
    def aas_results(self):
        return references.every(self.lab.db)

    def measure(self, batch, kind, count=3, sample=1, name="plain", old_background=False, saved_as=None):
        """With `saved_as`, its files are renamed to that batch before the service sees them."""
        filed = saved_as or batch
        spectra = self._write(
            kind, count, NAMES[name].format(batch, sample), NAMES[name].format(filed, sample), old_background
        )
        is_held = name == "mistyped" or self._clock == "reset to 2001"
        is_ignored = name == "ignored" or (filed == "B2" and "ignore B2" in self._changed)
        is_whole_sample = count == 3 and not old_background and (filed, sample) not in self._samples
        is_oos = is_whole_sample and filed == batch and not (is_held or is_ignored)
        self._samples.add((filed, sample))
        for spectrum in spectra:
            if kind in LOW:
                for against in dict.fromkeys((batch, filed)):
                    self.ledger.add(Failing(against, spectrum.measurement, "a low spectrum", is_oos, is_oos, is_held))
            elif filed != batch and not (is_held or is_ignored):
                self.ledger.add(Failing(filed, spectrum.measurement, "another batch's spectrum"))
        paths = [self.site.inbox / spectrum.source for spectrum in spectra]
        self.sets.append(Measured(sample, [spectrum.measurement for spectrum in spectra], paths))

    def control(self, is_good):
        spectra = self._write("good control" if is_good else "failed control", 3, "CONTROL_L1_1", "CONTROL_L1_1", False)
        if self._clock != "reset to 2001":  # its files are then held, and it is no run
            self.ledger.runs.append(Run(spectra[0].acquired, is_good))

    def move_files(self, which, how, batch):
        measured = _pick(self.sets, which)
        moved = []
        for path in measured.paths:
            if how == "delete":
                path.unlink()
            elif how == "archive":
                (self.site.inbox / "archive").mkdir(exist_ok=True)
                moved.append(path.rename(self.site.inbox / "archive" / path.name))
            else:
                target = self.site.inbox / self._next_file(f"DROPS_{batch}_{measured.sample}")
                self._samples.add((batch, measured.sample))
                moved.append(path.rename(target) if how == "rename" else shutil.copy(path, target))
        if how != "copy":
            measured.paths = moved

    def set_clock(self, clock):
        self._clock = clock

    def wait(self, hours):
        self.site.wait(hours=hours)

    def upload(self, batch, kind, sample=1, correction=""):
        row = AAS_ROWS[kind].format(batch, sample)
        import_references(self.lab, f"{AAS_HEADER}\n{row}".encode(), "aas.csv", "analyst", self.site.now, correction)
        if kind == "failing":
            self.ledger.add(Failing(batch, row, "a failing AAS result", True, True))
        elif "good" not in kind:
            self.ledger.add(Failing(batch, row, "an AAS row that cannot be accepted"))

    def close_doubts(self, role, which, investigation):
        line = _pick([line for line in self.lines if self._doubts_of(line)], which)
        actions.close_doubts(self.lab, self._doubts_of(line), investigation, self._signature(role))
        if role in QA:
            self.ledger.qa_answered(line.batch, bool(investigation))

    def close_restore_doubts(self, role):
        """That says nothing about any one batch."""
        actions.close_doubts(self.lab, [d.id for d in doubts.on_every_test(self.lab.db)], "", self._signature(role))

    def settle(self, role, which, investigation):
        line = _pick(self.lines, which)
        actions.settle(self.lab, self._seen(line.test), investigation, self._signature(role))
        if role in QA:
            self.ledger.qa_answered(line.batch, bool(investigation))

    def invalidate(self, role, which, count):
        measurements = _pick(self.sets, which).measurements[:count]
        test = self._test_of(measurements)
        if test is None:
            raise Refusal("they are in no batch.")
        readings = [r for r in batches.readings(self.lab.db, test.id) if r.measurement in measurements]
        actions.invalidate(self.lab, self._seen(test.id), [r.id for r in readings], self._signature(role), "INV-1")
        if role in QA:
            self.ledger.qa_invalidated([reading.measurement for reading in readings])
            self.ledger.qa_changed_spectra_of(test.label)

    def reassign(self, role, which, count, batch):
        measured = _pick(self.sets, which)
        measurements = measured.measurements[:count]
        source = self._test_of(measurements)
        to = SampleName("DROPS", batch, measured.sample)
        reassigning.reassign(self.lab, measurements, to, self._signature(role), source and self._seen(source.id))
        self._samples.add((batch, measured.sample))
        self.ledger.reassigned(measurements, batch)
        if role in QA and source:
            self.ledger.qa_changed_spectra_of(source.label)

    def dismiss(self, role):
        held = held_files(self.lab)
        reassigning.dismiss(self.lab, [hold.file for hold in held], self._signature(role))
        if role in QA:
            self.ledger.qa_dismissed([hold.measurement for hold in held])

    def decide_aas(self, role, which, accept):
        result = _pick(self.aas_results, which)
        decide_reference(self.lab, result.id, accept, self._signature(role))
        if role in QA:
            self.ledger.qa_acted_on(result.batch)

    def rejudge(self, role, which):
        line = _pick(self.lines, which)
        actions.rejudge(self.lab, self._seen(line.test), self._signature(role))
        if role in QA:
            self.ledger.qa_acted_on(line.batch)

    def change_settings(self, what):
        old, new = SETTINGS[what]
        if what in self._changed:
            self.site.edit(new, old)
        else:
            self.site.edit(old, new)
        self._changed ^= {what}

    def restart(self):
        self.lab.db.close()
        self.site.lab = Lab.open(self.site.config)

    def back_up(self):
        target = self.site.folder / f"{self.site.now:%j-%H%M%S}.backup"
        self.backup = backups.back_up(self.lab, self.site.config, target, "it", self.site.now)
        self.ledger.backed_up()

    def restore(self):
        self.lab.db.close()
        restoring.restore(self.backup, self.site.config, "it", self.site.now, replace=True)
        self.site.lab = Lab.open(self.site.config)

    def work(self):
        """The service catches up, and its mails are read."""
        self.site.wait(minutes=1)
        self.site.work()
        self.lines = self.site.lines()
        for recipients, subject, message_id in self.stage.mail.take():
            sql = "SELECT test FROM mail m JOIN judgement j ON j.id = record WHERE kind = 'batch' AND message_id = ?"
            test = self.lab.db.value(sql, str(message_id))
            for address in recipients:
                if subject.startswith("RESTORED"):
                    self.ledger.told_of_restore(address)
                elif test:
                    verdict, batch = re.match(r"(\w+): DROPS (\w+)", subject).groups()
                    self.ledger.mailed(address, batch, test, verdict)

    def faults(self):
        for line in self.lines:
            if line.verdict == "PASS":
                for evidence in self.ledger.against(line.batch, self._times_used(line)):
                    yield f"false PASS: test {line.test} of {line.batch} passes against {evidence}"
        for outdated in self.ledger.outdated({(line.batch, line.test): line.verdict.value for line in self.lines}):
            yield f"missing mail: {outdated}"
        db = self.lab.db
        if error := queues.judging_error(db) or queues.publishing_error(db) or outbox.mail_error(db):
            yield f"error: {error}"

    def audit_faults(self):
        return [f"audit verify: {fault}" for fault in verify(self.lab).faults]

    def _write(self, kind, count, measured_as, saved_as, old_background):
        background = self.site.now + CLOCKS[self._clock] - timedelta(days=1 if old_background else 0)
        pool = self.stage.pool[kind]
        spectra = []
        for _ in range(count):
            self._taken += 1
            self.site.wait(minutes=2)
            # Each has a second of its own, so that no change of the clock gives two the same time.
            acquired = self.site.now + CLOCKS[self._clock] + timedelta(seconds=self._taken % 60)
            spectrum = replace(pool[self._taken % len(pool)], acquired=acquired, background=background)
            spectra.append(replace(spectrum, source=self._next_file(saved_as), sample_name=measured_as))
        write_spectra(self.site.inbox, spectra)
        return spectra

    def _next_file(self, sample_id):
        self._counters[sample_id] += 1
        return f"{sample_id}.{self._counters[sample_id] - 1}"

    def _signature(self, role):
        """As `sign` gives it, without the cost of a password."""
        return Signature(role, f"The {role}", Role(role), True, self.site.now, "for a test")

    def _seen(self, test):
        return batches.latest_revision(self.lab.db, test).id

    def _test_of(self, measurements):
        place = batches.place_of(self.lab.db, measurements[0])
        return place and batches.test(self.lab.db, place.test)

    def _doubts_of(self, line):
        """The numbers that QA would type."""
        return [doubt.id for doubt in doubts.of_test(self.lab.db, line.test) if doubt.is_open]

    def _times_used(self, line):
        """Of the spectra that its report gives as used."""
        uses = batches.latest_revision(self.lab.db, line.test).judgement.uses
        used = [reading for reading, use in uses.items() if use is Use.USED]
        return [reading.acquired for reading in batches.readings_numbered(self.lab.db, used)]


def _pick(choices, which):
    if not choices:
        raise Refusal("there is nothing to choose.")
    return choices[-1 - which % len(choices)]
