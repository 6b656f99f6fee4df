"""What was fed to a site, what QA signed, and who was told what. It knows none of the product's rules or doubts."""

from dataclasses import dataclass, field
from datetime import timedelta

SIMILAR = {"B1": "B1R", "B1R": "B1"}
CONTROL_HOURS = timedelta(hours=12)


@dataclass
class Failing:
    """A piece of evidence against a batch. `source` is a measurement, or the text of an AAS row."""

    batch: str
    source: str
    what: str
    needs_investigation: bool = False
    counts_against_similar: bool = False
    is_held: bool = False
    is_invalidated: bool = False  # by QA, for a laboratory cause, wherever it goes next
    signed_on: set[str] = field(default_factory=set)  # batches

    def counts_against(self, batch):
        is_named = batch == self.batch or (self.counts_against_similar and batch == SIMILAR.get(self.batch))
        return is_named and batch not in self.signed_on


@dataclass
class Run:
    time: object
    is_good: bool
    signed_on: set[str] = field(default_factory=set)


class Ledger:
    def __init__(self, is_control_waived):
        self.is_control_waived = is_control_waived
        self.failing = []
        self.runs = []
        self.told = {}  # by address, batch and test: the verdict in the latest mail
        self._told_at_backup = {}

    def add(self, failing):
        """The same row in another file, or the same spectrum filed again, is no new evidence."""
        if not any((known.batch, known.source) == (failing.batch, failing.source) for known in self.failing):
            self.failing.append(failing)

    def reassigned(self, measurements, batch):
        """A low spectrum counts against the batch that it leaves, and the one that it joins. Others just leave."""
        for failing in self._from(measurements):
            if failing.what == "a low spectrum" and not failing.is_invalidated:
                self.add(Failing(batch, failing.source, failing.what))
            elif failing.batch != batch:
                failing.signed_on.add(failing.batch)

    def qa_acted_on(self, batch):
        """QA has seen the batch's OOS, which answers for it under similar ids."""
        for failing in self.failing:
            if failing.batch == batch:
                failing.counts_against_similar = False

    def qa_changed_spectra_of(self, batch):
        """What is left of a low set may no longer be an OOS, but each spectrum still counts."""
        self.qa_acted_on(batch)
        for failing in self.failing:
            if failing.batch == batch and failing.what == "a low spectrum":
                failing.needs_investigation = False

    def qa_invalidated(self, measurements):
        for failing in self._from(measurements):
            failing.signed_on.add(failing.batch)
            failing.is_invalidated = True

    def qa_dismissed(self, measurements):
        """Dismissing a held copy says nothing about its original."""
        for failing in self._from(measurements):
            if failing.is_held:
                failing.signed_on.add(failing.batch)

    def qa_answered(self, batch, has_investigation):
        """By closing its doubts or settling it. That covers what is known so far, and nothing that comes later."""
        for failing in self.failing:
            lacks_investigation = failing.needs_investigation and failing.batch == batch and not has_investigation
            if failing.counts_against(batch) and not lacks_investigation:
                failing.signed_on.add(batch)
        for run in self.runs:
            run.signed_on.add(batch)
        self.qa_acted_on(batch)

    def mailed(self, address, batch, test, verdict):
        self.told[address, batch, test] = verdict

    def backed_up(self):
        self._told_at_backup = dict(self.told)

    def told_of_restore(self, address):
        """That mail takes back all that its reader heard after the backup."""
        self.told = {key: verdict for key, verdict in self.told.items() if key[0] != address}
        self.told |= {key: verdict for key, verdict in self._told_at_backup.items() if key[0] == address}

    def against(self, batch, times):
        """Why the batch must not PASS on spectra measured at these times."""
        for failing in self.failing:
            if failing.counts_against(batch):
                yield f"{failing.what} of {failing.batch} ({failing.source})"
        runs = sorted(self.runs, key=lambda run: run.time)
        for time in times:
            before = [run for run in runs if run.time < time][-1:]
            after = [run for run in runs if run.time > time][:1]
            if any(not run.is_good for run in before):
                yield f"a failed control before {time}"
            if any(not run.is_good and batch not in run.signed_on for run in after):
                yield f"a failed control after {time}"
            is_vouched = any(run.is_good and abs(run.time - time) <= CONTROL_HOURS * 1.02 for run in before + after)
            if not (is_vouched or self.is_control_waived):
                yield f"no good control near {time}"

    def outdated(self, verdicts):
        """`verdicts` are today's, by batch and test."""
        for (address, batch, test), told in self.told.items():
            if (verdict := verdicts.get((batch, test))) != told:
                yield f"{address} was last told that test {test} of {batch} is {told}, but it is {verdict}"

    def _from(self, measurements):
        return [failing for failing in self.failing if failing.source in measurements]
