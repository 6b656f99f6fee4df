"""A site's working days under drift, judged by the rules alone, or by the rules and a real site side by side."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from qcdaemon.demo.simulator import PRODUCTS, Simulator, Solution
from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.calibrations.lifting import lift_suspension
from qcdaemon.lab.calibrations.suspensions import CHECK_INTERVAL, suspensions
from qcdaemon.lab.intake.controls import add_lot, record_maintenance
from qcdaemon.lab.users.signing import unsigned
from qcdaemon.quality.agreement import MIN_PAIRS, RUN, assess, default_margin, pair_of
from qcdaemon.quality.controls import RUN_SPECTRA, Timeline, deviation_of, group_runs, outcome_of, with_exemption
from qcdaemon.quality.doubts import doubt_changes
from qcdaemon.quality.limits import exact, limits_of
from qcdaemon.quality.looking_back import check_ground, control_grounds, maintenance_ground
from qcdaemon.quality.revisions import next_floor
from qcdaemon.quality.verdicts import Evidence, judge, samples_of
from qcdaemon.records.batches import Judgement, Reading, Verdict
from qcdaemon.records.checks import CalibrationStatus, Check, Outcome, Suspension
from qcdaemon.records.controls import Maintenance, ProofKind, Run, RunOutcome
from qcdaemon.records.doubts import Doubt
from qcdaemon.store import controls
from tests.support import safety

DROPS = safety.PRODUCTS[0]
LIMITS = limits_of(DROPS)
MARGIN = default_margin(LIMITS)
CONTROL = PRODUCTS["DROPS"]
INSTRUMENT = "vertex70"
CONTROL_HOURS = 12

START = datetime(2026, 2, 2, tzinfo=UTC)  # a Monday, after the calibrations' spectra
FAULTS_A_YEAR = 6
LOT_ERROR = 0.005  # an SD
LOT_WEEKS = 13
CONTROL_FORGOTTEN = 0.1  # the share of days on which it is measured after the batch
AAS_DAYS = (1, 3)  # Tuesday and Thursday


@dataclass(eq=False)
class Batch:
    name: str
    percent: float  # the truth
    solution: Solution
    gain: float = 1.0  # when it was last measured
    lot_error: float = 0.0  # of the control's value then
    readings: list = field(default_factory=list)
    references: list = field(default_factory=list)
    status: CalibrationStatus = CalibrationStatus.IN_FORCE
    doubts: list = field(default_factory=list)
    floor: Verdict | None = None
    judgement: Judgement | None = None
    has_passed: bool = False
    passed_next_control: bool = False

    @property
    def verdict(self):
        return self.judgement.verdict if self.judgement else Verdict.INCOMPLETE


class RulesSite:
    """What `qcdaemon.lab` stores for one product on one instrument, kept in lists. `qcdaemon.quality` decides."""

    def __init__(self, calibration, simulator, waived):
        self.calibration = calibration
        self.simulator = simulator
        self.waived = waived
        self.batches = []
        self.runs = []
        self.maintenance = []
        self.checks = []  # the conclusive ones
        self.suspensions = []
        self._timeline = Timeline([], [])
        self._since_last_run = []
        self._control_readings = []
        self._pairs = []  # that wait for a conclusive check
        self._right_until = None
        self._due = START + CHECK_INTERVAL

    @property
    def now(self):
        return self.simulator.clock

    @property
    def is_suspended(self):
        return any(suspension.holds_for("") for suspension in self.suspensions)

    @property
    def in_force(self):
        return not self.is_suspended and self.now <= self._due

    def add_lot(self, label, value):
        self.lot = label
        self._lot_value = value

    def control(self, spectra, predictions):
        """Returns the run, if these spectra complete one."""
        self._control_readings += _readings(spectra, predictions, len(self._control_readings))
        groups = group_runs(self._control_readings, MARGIN)
        if not groups:
            return None
        group, is_whole = groups[0]
        self._control_readings = []
        deviation = deviation_of(group, self._lot_value) if is_whole else None
        run = Run(
            id=len(self.runs) + 1,
            lot=self.lot,
            digest="",
            instrument=INSTRUMENT,
            serial="",
            started=group[0].acquired,
            ended=group[-1].acquired,
            outcome=outcome_of(deviation, MARGIN),
            deviation=deviation,
            margin=MARGIN,
            hours=CONTROL_HOURS,
            measurements=(),
        )
        self.runs.append(run)
        self._after_event()
        if is_whole:
            self._since_last_run = []
        return run

    def maintain(self):
        self.maintenance.append(Maintenance(len(self.maintenance) + 1, INSTRUMENT, self.now, None))
        self._after_event()

    def measure(self, batch, spectra, predictions):
        if not batch.readings:
            self.batches.append(batch)
        batch.readings += _readings(spectra, predictions, len(batch.readings))
        self._since_last_run.append(batch)
        self._judge(batch)

    def upload(self, results):
        """Batches, each with its AAS result in percent."""
        for batch, percent in results:
            batch.references.append(LIMITS.result(exact(percent), by_aas=True))
            if pair := self._pair(batch, percent):
                self._pairs.append(pair)
        self._check(only_to_fail=True)
        for batch, _ in results:
            self._judge(batch)

    def check(self):
        self._check(only_to_fail=False)

    def lift(self):
        """If the latest conclusive check allows it. Returns whether it did."""
        latest = self.checks[-1]
        pairs = self._since_repair(latest.pairs)
        if latest.agreement.outcome is not Outcome.OK or assess(pairs, MARGIN).outcome is not Outcome.OK:
            return False
        self.suspensions = [replace(s, right_from=s.right_from or pairs[0].acquired) for s in self.suspensions]
        return True

    def _after_event(self):
        self._timeline = Timeline(self.runs, self.maintenance)
        for batch in self._since_last_run:
            self._judge(batch)

    def _judge(self, batch):
        if batch.verdict is Verdict.OOS:  # only a signed action could change it
            return
        if batch.verdict is Verdict.INCOMPLETE and not self.in_force:
            batch.status = CalibrationStatus.SUSPENDED
        exemption = ProofKind.WAIVED if self.waived else None
        proofs = {r.id: with_exemption(self._timeline, r.acquired, exemption) for r in batch.readings}
        unit = self.calibration.unit
        evidence = Evidence(
            DROPS, unit, batch.readings, batch.references, batch.status, floor=batch.floor, proofs=proofs
        )
        for ground in doubt_changes(self._grounds(evidence), batch.doubts, False, False).to_raise:
            batch.doubts.append(Doubt(len(batch.doubts), self.now, 0, ground))
        batch.judgement = judge(replace(evidence, doubts=batch.doubts))
        batch.floor = next_floor(batch.floor, batch.verdict)
        batch.has_passed |= batch.verdict is Verdict.PASS

    def _grounds(self, evidence):
        for sample in samples_of(evidence):
            for reading in sample.counted:
                time = reading.acquired
                proof = evidence.proofs[reading.id]
                yield from control_grounds(sample, time, proof, self._timeline, lambda before: self._right_until)
                if ground := maintenance_ground(sample, time, proof, self._timeline):
                    yield ground
                for suspension in self.suspensions:
                    if ground := check_ground(sample, time, suspension):
                        yield ground

    def _pair(self, batch, percent):
        unit = self.calibration.unit
        factor = float(LIMITS.factor(unit, DROPS.dilution))
        model = self.calibration.validation.uncertainty
        for proofs in (batch.judgement.proofs, {}):
            (sample,) = samples_of(Evidence(DROPS, unit, batch.readings, proofs=proofs))
            if result := sample.judgement().result:
                time = sample.counted[0].acquired
                pair = pair_of(batch.name, time, result.value / factor, percent / factor, model, DROPS.code)
                return replace(pair, measurements=tuple(reading.measurement for reading in sample.counted))
        return None

    def _since_repair(self, pairs):
        if not self.suspensions:
            return list(pairs)
        last = self.suspensions[-1]
        repairs = [m.time for m in self.maintenance if last.right_from is None or m.time < last.right_from]
        start = max([last.check.found_at, *repairs])
        return [pair for pair in pairs if pair.acquired > start]

    def _check(self, only_to_fail):
        pairs = sorted(self._since_repair(self._pairs), key=lambda pair: pair.acquired)
        past = [pair for check in self.checks if not check.agreement.failures for pair in check.pairs]
        earlier = self._since_repair(past[1 - RUN :])
        agreement = assess(pairs, MARGIN, earlier)
        if not agreement.conclusive or (only_to_fail and not agreement.failures):
            return
        failures = tuple(replace(failure, since=self._right_until) for failure in agreement.failures)
        check = Check(
            calibration="iron",
            digest="",
            instrument=INSTRUMENT,
            unit=self.calibration.unit,
            at=self.now,
            agreement=replace(agreement, failures=failures),
            pairs=tuple(pairs),
            earlier=tuple(earlier),
            exclusions=(),
            months=(),
            suggestions=(),
            passed_since=(),
            suspended=bool(failures),
        )
        self.checks.append(check)
        self._pairs = []
        self._due = pairs[-1].last_measured + CHECK_INTERVAL
        if agreement.outcome is Outcome.OK:
            self._right_until = pairs[-1].last_measured
        if failures:
            self.suspensions.append(Suspension(len(self.checks), check, INSTRUMENT, DROPS.code, None, frozenset()))
            for batch in self.batches:
                if batch.readings[-1].acquired > (self._right_until or START):
                    self._judge(batch)


class TwinSite(RulesSite):
    """Does everything on a real site too, and after each step compares their verdicts, runs and suspensions."""

    def __init__(self, site, qcal, calibration, simulator, waived):
        super().__init__(calibration, simulator, waived)
        self.site = site
        self._files = Counter()
        site.simulator = simulator
        site.activate(qcal, ("control",) if waived else ())

    def add_lot(self, label, value):
        super().add_lot(label, value)
        add_lot(self.site.lab, label, "iron", f"{value} mg/mL", None, self._signature())

    def control(self, spectra, predictions):
        run = super().control(spectra, predictions)
        self._save(f"CONTROL_{self.lot}_1", spectra)
        return run

    def maintain(self):
        super().maintain()
        record_maintenance(self.site.lab, INSTRUMENT, self._signature())
        self._compare()

    def measure(self, batch, spectra, predictions):
        super().measure(batch, spectra, predictions)
        self._save(f"DROPS_{batch.name}_1", spectra)

    def upload(self, results):
        super().upload(results)
        self.site.upload(*((f"DROPS_{batch.name}_1", percent) for batch, percent in results))
        self._compare()

    def check(self):
        super().check()
        self.site.check()
        self._compare()

    def lift(self):
        if lifted := super().lift():
            lift_suspension(self.site.lab, "iron", self._signature())
        self._compare()
        return lifted

    def _signature(self):
        return unsigned("for a test", self.now)

    def _save(self, name, spectra):
        for spectrum in spectra:
            named = replace(spectrum, source=f"{name}.{self._files[name]}", sample_id=name, sample_name=name)
            write_spectra(self.site.inbox, [named])
            self._files[name] += 1
        self._compare()

    def _compare(self):
        self.site.work()
        lab = self.site.lab
        real = {line.batch: line.verdict for line in self.site.lines()}
        assert real == {batch.name: batch.verdict for batch in self.batches}, self.now
        real_runs = controls.runs(lab.db, self.calibration.digest)
        assert [run.outcome for run in real_runs] == [run.outcome for run in self.runs], self.now
        lifts = [suspension.right_from for suspension in suspensions(lab) if suspension.product == DROPS.code]
        assert lifts == [suspension.right_from for suspension in self.suspensions], self.now


@dataclass(frozen=True)
class Fault:
    """A change of sensitivity that grows evenly to its size, and stays until a repair."""

    start: datetime
    size: float
    growth: timedelta = timedelta()  # none for a step

    def at(self, time):
        if time < self.start:
            return 0
        if time >= self.start + self.growth:
            return self.size
        return self.size * ((time - self.start) / self.growth)


def random_faults(rng, weeks, a_year=FAULTS_A_YEAR):
    """All begin in working hours, where a step can fall between the control and the batch."""
    faults = []
    for _ in range(rng.poisson(a_year * weeks / 52)):
        start = START + timedelta(weeks=int(rng.integers(weeks)), days=int(rng.integers(5)), hours=rng.uniform(8, 17))
        size = float(rng.choice([-1, 1])) * rng.uniform(0.01, 0.10)
        growth = timedelta(weeks=rng.uniform(1, 13)) if rng.random() < 0.5 else timedelta()
        faults.append(Fault(start, size, growth))
    return faults


class Staff:
    """The people of one site: they measure, repair and lift as the site tells them to."""

    def __init__(self, site, faults, with_bad_batches=True):
        self.site = site
        self.simulator = site.simulator
        self.rng = site.simulator.rng
        self._faults = list(faults)
        self._with_bad_batches = with_bad_batches
        self._lots = 0
        self._lot_error = 0.0
        self._repaired_checks = 0
        self._at_aas = []
        self._before_next_control = []

    def work(self, weeks):
        for week in range(weeks):
            if week % LOT_WEEKS == 0 and not self.site.waived:
                self._new_lot()
            for weekday in range(5):
                self._day(START + timedelta(weeks=week, days=weekday))
        self._wait_until(START + timedelta(weeks=weeks), 8)
        self._control()
        return self.site

    def _day(self, day):
        self._wait_until(day, 8)
        if day.weekday() == 0:
            self.site.check()
        is_forgotten = not self.site.waived and self.site.in_force and self.rng.random() < CONTROL_FORGOTTEN
        if not is_forgotten:
            self._control()
        if not self.site.in_force:
            self._restore()

        self._wait_until(day, self.rng.uniform(9, 16))
        sent = []
        if day.weekday() in AAS_DAYS:
            sent.append(self._batch(self.rng.uniform(97, 103)))
        elif self._with_bad_batches:
            self._batch(self.rng.uniform(90, 94) + 16 * int(self.rng.integers(2)))
        if is_forgotten:
            self._control()

        self._wait_until(day, 17)
        if self._at_aas:
            self._upload(self._at_aas)
        self._at_aas = sent

    def _control(self):
        """Until a run is good. With the control waived, this only marks the time at which it would be."""
        if self.site.waived:
            self._note_passes()
            return
        for attempt in range(10):
            outcome = self._run().outcome
            if outcome is not RunOutcome.FLAGGED:
                self._note_passes()
            if outcome is RunOutcome.GOOD:
                break
            if outcome is RunOutcome.FAILED and attempt and self._gain() == 1:
                self._new_lot()  # the repair did not help, so the lot's value is wrong
            elif outcome is RunOutcome.FAILED or attempt:
                self._repair()
        else:
            raise AssertionError(f"no good control run at {self.site.now}")
        for batch in self._before_next_control:
            self._complete(batch)

    def _run(self):
        run = self.site.control(*self._control_spectra(RUN_SPECTRA))
        while run is None:
            run = self.site.control(*self._control_spectra(1))
        return run

    def _note_passes(self):
        for batch in self._before_next_control:
            batch.passed_next_control = batch.verdict is Verdict.PASS
        self._before_next_control = [b for b in self._before_next_control if b.verdict is Verdict.INCOMPLETE]

    def _restore(self):
        """After a failed check, a repair; then new pairs each day, until the calibration is in force."""
        if self._repaired_checks < len(self.site.suspensions):
            self._repaired_checks = len(self.site.suspensions)
            self._repair()
            self._control()
        self._upload([self._batch(100, "PAIR") for _ in range(MIN_PAIRS)])
        self.site.check()
        if self.site.is_suspended:
            self.site.lift()

    def _repair(self):
        self.simulator.clock += timedelta(minutes=20)
        self._faults = [fault for fault in self._faults if fault.start > self.site.now]
        self.site.maintain()

    def _new_lot(self):
        self._lots += 1
        self._lot_error = self.rng.normal(0, LOT_ERROR)
        self.site.add_lot(f"L{self._lots}", round(CONTROL.iron * (1 + self._lot_error), 4))

    def _batch(self, percent, series="B"):
        batch = Batch(f"{series}{len(self.site.batches)}", percent, self.simulator.lot("DROPS", percent))
        self._before_next_control.append(batch)
        self._complete(batch)
        return batch

    def _complete(self, batch):
        while batch.verdict is Verdict.INCOMPLETE:
            missing = batch.judgement.needed - batch.judgement.received if batch.judgement else DROPS.replicates
            if not missing:
                return  # it waits for the control
            batch.gain = self._gain()
            batch.lot_error = self._lot_error
            self.site.measure(batch, *self._spectra(batch.solution, missing))

    def _upload(self, batches):
        self.site.upload([(b, round(100 * self.simulator.assay(b.solution) / CONTROL.iron, 2)) for b in batches])

    def _gain(self):
        return 1 + sum(fault.at(self.site.now) for fault in self._faults)

    def _spectra(self, solution, count):
        self.simulator.gain = self._gain()
        spectra = self.simulator.measure("sample", solution, count)
        return spectra, self.site.calibration.predict(spectra)

    def _control_spectra(self, count):
        if self._gain() != 1:
            return self._spectra(CONTROL, count)
        stock, predictions = _sound_controls(self.site.calibration)
        chosen = self.rng.integers(len(stock), size=count)
        background = self.site.now
        spectra = []
        for number in chosen:
            self.simulator.clock += self.simulator.interval
            spectra.append(replace(stock[number], acquired=self.site.now, background=background))
        return spectra, [predictions[number] for number in chosen]

    def _wait_until(self, day, hour):
        self.simulator.clock = max(self.site.now, day + timedelta(seconds=round(3600 * hour)))


def simulator_for(seed):
    return Simulator(seed, start=START)


def faults_for(seed, weeks, a_year=FAULTS_A_YEAR):
    """From a stream of their own, so that a site has the same faults with the control and without it."""
    return random_faults(np.random.default_rng([seed, 1]), weeks, a_year)


@lru_cache(maxsize=1)
def _sound_controls(calibration):
    """On a sound instrument the control's spectra differ only by noise. Drawing them from a stock saves much time."""
    spectra = Simulator(1).measure("control", CONTROL, 3000)
    return spectra, calibration.predict(spectra)


def _readings(spectra, predictions, first):
    numbered = enumerate(zip(spectra, predictions, strict=True), first)
    return [Reading(n, 1, s.acquired, prediction, s.measurement) for n, (s, prediction) in numbered]
