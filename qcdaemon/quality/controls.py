"""Control runs, and the proof that they give of a spectrum. Only times of measurement count, never of arrival."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice, pairwise
from statistics import fmean

from qcdaemon.quality.samples import is_clean
from qcdaemon.records.batches import Reading
from qcdaemon.records.controls import Maintenance, Proof, ProofKind, Run, RunOutcome

RUN_SPECTRA = 3
RUN_TIME = timedelta(hours=1)
TREND_RUNS = 6
SHIFT_RUNS = 9

Event = Run | Maintenance


def group_runs(readings: Sequence[Reading], margin: float) -> list[tuple[list[Reading], bool]]:
    """One lot's spectra on one spectrometer, as runs: each with whether it has its three unflagged spectra.

    Spectra that differ by more than the margin are never averaged: spare ones from before a change would hide it.
    """
    runs = []
    pending: list[Reading] = []
    for reading in sorted(readings, key=lambda reading: reading.acquired):
        pending = [other for other in pending if reading.acquired - other.acquired <= RUN_TIME]
        if any(_disagree(reading, other, margin) for other in pending):
            runs.append((pending, False))
            pending = []
        pending.append(reading)
        clean = sum(map(is_clean, pending))
        if clean == RUN_SPECTRA or len(pending) - clean == 2:
            runs.append((pending, clean == RUN_SPECTRA))
            pending = []
    return runs


def deviation_of(readings: Sequence[Reading], value: float) -> float:
    return 100 * (fmean(reading.prediction.value or 0 for reading in readings if is_clean(reading)) / value - 1)


def outcome_of(deviation: float | None, margin: float) -> RunOutcome:
    if deviation is None:
        return RunOutcome.FLAGGED
    return RunOutcome.GOOD if abs(deviation) <= margin else RunOutcome.FAILED


class Timeline:
    """One spectrometer's valid runs under one calibration, and its instrument's maintenance."""

    def __init__(self, runs: Iterable[Run], maintenance: Iterable[Maintenance]) -> None:
        self.events: list[Event] = sorted([*(run for run in runs if not run.invalidated), *maintenance], key=_time)
        self._times = [_time(event) for event in self.events]

    def before(self, time: datetime) -> Iterator[Event]:
        """Latest first."""
        return (self.events[n] for n in reversed(range(bisect_left(self._times, time))))

    def run_before(self, time: datetime) -> Run | None:
        """The latest that was good or failed."""
        return next((event for event in self.before(time) if isinstance(event, Run) and not _is_flagged(event)), None)

    def next_after(self, time: datetime) -> Event | None:
        """The next good run, failed run or maintenance."""
        later = (self.events[n] for n in range(bisect_left(self._times, time), len(self.events)))
        return next((event for event in later if not _is_flagged(event)), None)

    def runs_to_next_good(self, time: datetime) -> Iterator[Run]:
        """The failed runs after this time, and then the first good one."""
        for event in islice(self.events, bisect_left(self._times, time), None):
            if isinstance(event, Run) and not _is_flagged(event):
                yield event
                if event.outcome is RunOutcome.GOOD:
                    return

    def proof(self, time: datetime) -> Proof:
        if self.follows_a_failure(time):
            return Proof(ProofKind.LOST)
        last = next(self.before(time), None)
        if isinstance(last, Run) and last.outcome is RunOutcome.GOOD and time <= last.good_until:
            return Proof(ProofKind.RUN, last.id, last.deviation or 0)
        following = self.next_after(time)
        if following is None:
            return Proof(ProofKind.WAITING)
        if isinstance(following, Maintenance) or following.outcome is RunOutcome.FAILED:
            return Proof(ProofKind.LOST)
        if following.started - time > timedelta(hours=following.hours):
            return Proof(ProofKind.LOST)
        return Proof(ProofKind.RUN, following.id, following.deviation or 0)

    def follows_a_failure(self, time: datetime) -> bool:
        run = self.run_before(time)
        return run is not None and run.outcome is RunOutcome.FAILED


def with_exemption(timeline: Timeline, time: datetime, exemption: ProofKind | None) -> Proof:
    """A waiver, or a verdict from before controls, replaces a missing run. It does not outweigh a failed one."""
    proof = timeline.proof(time)
    if exemption is None or timeline.follows_a_failure(time):
        return proof
    if exemption is ProofKind.WAIVED and proof.kind is ProofKind.RUN:
        return proof
    return Proof(exemption)


def run_warnings(runs: Sequence[Run]) -> list[str]:
    """Signs of drift in the latest good runs of one lot. They change no verdict."""
    good = [run for run in runs if run.outcome is RunOutcome.GOOD and not run.invalidated]
    shares = [(run.deviation or 0) / run.margin for run in good if run.lot == good[-1].lot]
    if not shares:
        return []
    on_its_side = [math.copysign(1, shares[-1]) * share for share in shares]
    steps = {later > earlier for earlier, later in pairwise(shares[-TREND_RUNS:])}
    warnings = []
    if on_its_side[-1] > 2 / 3 and sum(share > 2 / 3 for share in on_its_side[-3:]) >= 2:
        warnings.append("Two of the last three runs used over two thirds of the margin.")
    if sum(share > 1 / 3 for share in on_its_side[-SHIFT_RUNS:]) == SHIFT_RUNS:
        warnings.append("The last nine runs are all on one side, by over a third of the margin.")
    if len(shares) >= TREND_RUNS and len(steps) == 1:
        warnings.append(f"The last six runs {'rise' if True in steps else 'fall'} steadily.")
    return warnings


def _disagree(one: Reading, other: Reading, margin: float) -> bool:
    if not (is_clean(one) and is_clean(other)):
        return False
    low, high = sorted((one.prediction.value or 0, other.prediction.value or 0))
    return 100 * (high - low) > margin * abs(high)


def _time(event: Event) -> datetime:
    return event.started if isinstance(event, Run) else event.time


def _is_flagged(event: Event) -> bool:
    return isinstance(event, Run) and event.outcome is RunOutcome.FLAGGED
