"""The state machine that chooses each history's steps, and checks the site after every one."""

from collections import Counter
from dataclasses import dataclass, field
from random import Random

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from qcdaemon.records.errors import Refusal
from tests.support.histories.history import AAS_ROWS, CLOCKS, SETTINGS, History

MOST_MOVES = 9  # in a history; a move is one step or a few
SIGNED = {
    "close_doubts",
    "close_restore_doubts",
    "settle",
    "invalidate",
    "reassign",
    "dismiss",
    "decide_aas",
    "rejudge",
}


def one_of(*choices):
    """A choice that is given twice is twice as likely."""
    return choices


BATCH = one_of("B1", "B1", "B1", "B2", "B2", "B1R")
SAMPLE = one_of(1, 1, 2)
ROLE = one_of(*["qa"] * 6, "admin", "analyst", "analyst", "viewer")
WHICH = one_of(0, 0, 1, 2, 3)
COUNT = one_of(3, 3, 3, 2, 1)
INVESTIGATION = one_of("", "INV-1", "INV-1")
ODDITY = one_of(
    *[{}] * 5,
    {"name": "ignored"},
    {"name": "mistyped"},
    {"old_background": True},
    {"saved_as": "B1"},
    {"saved_as": "B2"},
)


@dataclass
class Tally:
    histories: int = 0
    distinct: set[int] = field(default_factory=set)
    steps: Counter = field(default_factory=Counter)
    verdicts: Counter = field(default_factory=Counter)  # of each test, at the end
    passes: Counter = field(default_factory=Counter)  # histories that had a PASS of each kind
    first_failure: int = 0  # the number of that history
    failing: list[str] = field(default_factory=list)  # the latest failing history, a step to a line


MOVES = {}  # by the name of the machine's method: its weight, when it is possible, and its arguments


def move(weight, when=lambda history: True, **arguments):
    def register(method):
        MOVES[method.__name__] = (weight, when, arguments)
        return method

    return register


class LabMachine(RuleBasedStateMachine):
    def __init__(self, stage, tally, salt):
        super().__init__()
        self.stage = stage
        self.tally = tally
        self.salt = salt
        self.drawn = Counter()
        self.history = None
        self.story = []
        self.passes = set()
        self.has_failed = False

    def step(self, name, /, is_seen=True, **arguments):
        """Unless it `is_seen`, the service finds its files only with those of the next step."""
        self.story.append(f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})")
        self.has_failed = True
        try:
            getattr(self.history, name)(**arguments)
        except Refusal as refusal:
            if name not in SIGNED:
                raise
            self.story[-1] += f"  # refused: {refusal}"
            name += " (refused)"
        self.tally.steps[name] += 1
        if is_seen:
            self.history.work()
            self.story.append(f"work()  # {', '.join(f'{line.batch} {line.verdict}' for line in self.history.lines)}")
            self.require_none(list(self.history.faults()))
            self.count_passes()
        self.has_failed = False

    def require_none(self, faults):
        assert not faults, faults[0]

    def count_passes(self):
        for line in self.history.lines:
            if line.verdict == "PASS":
                self.passes.add("a PASS")
                if any(failing.batch == line.batch for failing in self.history.ledger.failing):
                    self.passes.add("a PASS after QA signed for failing evidence")

    def teardown(self):
        if self.history is None:
            return
        try:
            if not self.has_failed:
                self.has_failed = True
                self.require_none(self.history.audit_faults())
                self.has_failed = False
        finally:
            self.history.lab.db.close()
            self.tally.histories += 1
            self.tally.distinct.add(hash(tuple(self.story)))
            self.tally.verdicts.update(line.verdict.value for line in self.history.lines)
            self.tally.passes.update(self.passes)
            if self.has_failed:
                self.tally.failing = self.story
                self.tally.first_failure = self.tally.first_failure or self.tally.histories

    @initialize(salt=st.integers(0, 2**64))
    def open_site(self, salt):
        self.salt = f"{self.salt} {salt}"
        is_control_waived = Random(self.salt).random() < 0.6
        self.history = History(self.stage, is_control_waived)
        self.story.append(f"History(stage, is_control_waived={is_control_waived})")
        if not is_control_waived:
            self.step("control", is_seen=False, is_good=True)

    @rule(number=st.integers(0, 2**32))
    def make_a_move(self, number):
        """Hypothesis gives only a seed. Left to choose, it favours the first choice so much that few get to sign."""
        self.drawn[number] += 1
        random = Random(f"{self.salt} {number} {self.drawn[number]}")
        possible = {name: weight for name, (weight, when, _) in MOVES.items() if when(self.history)}
        (name,) = random.choices(list(possible), list(possible.values()))
        getattr(self, name)(**{key: random.choice(choices) for key, choices in MOVES[name][2].items()})

    @move(4, batch=BATCH, sample=SAMPLE)
    def measure_well(self, batch, sample):
        self.step("measure", batch=batch, kind="good", sample=sample)

    @move(2, batch=BATCH, kind=one_of("85%", "91%"), count=one_of(3, 3, 2, 1), sample=SAMPLE, oddity=ODDITY)
    def measure_low(self, batch, kind, count, sample, oddity):
        self.step("measure", batch=batch, kind=kind, count=count, sample=sample, **oddity)

    @move(
        3,
        batch=BATCH,
        kind=one_of("good", "borderline", "dirty", "85%"),
        count=COUNT,
        oddity=ODDITY,
        again=BATCH,
        is_seen=one_of(True, False),
    )
    def measure_and_try_again(self, batch, kind, count, oddity, again, is_seen):
        self.step("measure", is_seen, batch=batch, kind=kind, count=1 if kind == "dirty" else count, **oddity)
        self.step("measure", batch=again, kind="good", sample=1 if kind == "dirty" else 2)

    @move(
        2,
        batch=BATCH,
        failing=one_of("spectra", "spectra", "AAS"),
        count=one_of(3, 2),
        oddity=ODDITY,
        how=one_of("reassign", "reassign", "rename", "delete", "restore", "restore"),
        then=one_of(None, None, "qa", "analyst"),
    )
    def lose_and_try_again(self, batch, failing, count, oddity, how, then):
        """The ways in which evidence could vanish are long, so chance alone would seldom follow one to its end."""
        if how == "restore":
            self.step("back_up")
        if failing == "AAS":
            self.step("upload", batch=batch, kind="failing")
        else:
            self.step("measure", batch=batch, kind="85%", count=count, **oddity)
            if how == "reassign":
                self.step("reassign", role="analyst", which=0, count=count, batch="TRIAL")
            else:
                self.step("move_files", which=0, how="rename" if how == "rename" else "delete", batch="TRIAL")
        if how == "restore":
            self.back_up_or_restore(is_backup=False, role="qa")
        self.step("measure", batch=batch, kind="good")
        if then:
            self.step("close_doubts", role=then, which=0, investigation="")

    @move(1, is_good=one_of(True, False))
    def control(self, is_good):
        self.step("control", is_good=is_good)

    @move(
        2,
        when=lambda history: history.sets,
        which=WHICH,
        how=one_of("rename", "copy", "archive", "delete"),
        batch=BATCH,
    )
    def move_files(self, **arguments):
        self.step("move_files", **arguments)

    @move(
        2,
        clock=one_of(*[None] * 5, *CLOCKS),
        hours=one_of(9, 13, 8 * 24, 30 * 24),
        with_control=one_of(True, True, False),
    )
    def pass_time(self, clock, hours, with_control):
        if clock:
            self.step("set_clock", is_seen=False, clock=clock)
        else:
            self.step("wait", hours=hours)
        if with_control and not self.history.ledger.is_control_waived:
            self.step("control", is_good=True)

    @move(
        3,
        batch=BATCH,
        kind=one_of("good", "failing", "failing", *AAS_ROWS),
        sample=SAMPLE,
        is_corrected=one_of(False, False, True),
    )
    def upload(self, batch, kind, sample, is_corrected):
        self.step("upload", batch=batch, kind=kind, sample=sample)
        if is_corrected:
            self.step("upload", batch=batch, kind="another good", sample=sample, correction="x")

    @move(
        3,
        when=lambda history: any(line.doubts for line in history.lines),
        role=ROLE,
        which=WHICH,
        investigation=INVESTIGATION,
    )
    def close_doubts(self, **arguments):
        self.step("close_doubts", **arguments)

    @move(
        2,
        when=lambda history: history.lines,
        role=ROLE,
        which=WHICH,
        investigation=INVESTIGATION,
        how=one_of("rejudge", "settle", "confirm and settle"),
    )
    def judge_again(self, role, which, investigation, how):
        if how == "rejudge":
            self.step("rejudge", role=role, which=which)
            return
        if how == "confirm and settle":
            lines = self.history.lines
            self.step("upload", batch=lines[-1 - which % len(lines)].batch, kind="good")
        self.step("settle", role=role, which=which, investigation=investigation)

    @move(2, when=lambda history: history.lines, role=ROLE, which=WHICH, count=COUNT)
    def invalidate(self, **arguments):
        self.step("invalidate", **arguments)

    @move(
        2,
        when=lambda history: history.sets,
        role=one_of("analyst", "analyst", "qa", "qa", "viewer"),
        which=WHICH,
        count=COUNT,
        batch=one_of("TRIAL", "B1", "B2"),
    )
    def reassign(self, **arguments):
        self.step("reassign", **arguments)

    @move(
        2,
        when=lambda history: history.has_held_files or history.aas_results,
        role=ROLE,
        which=WHICH,
        how=one_of("dismiss", "reject", "reject", "accept"),
    )
    def decide(self, role, which, how):
        if self.history.has_held_files and (how == "dismiss" or not self.history.aas_results):
            self.step("dismiss", role=role)
        else:
            self.step("decide_aas", role=role, which=which, accept=how == "accept")

    @move(2, what=one_of(None, "manager", *SETTINGS))
    def restart(self, what):
        if what:
            self.step("change_settings", what=what)
        else:
            self.step("restart")

    @move(3, is_backup=one_of(False, False, False, True), role=one_of(None, "qa", "qa", "analyst"))
    def back_up_or_restore(self, is_backup, role):
        if is_backup or not self.history.backup:
            self.step("back_up")
            return
        self.require_none(self.history.audit_faults())  # of the records that are about to be replaced
        self.step("restore")
        if role:
            self.step("close_restore_doubts", role=role)


def play(stage, tally, count, number, shrink=True):
    """Play `count` histories from the seed `number`. Raises at the first that fails, which the tally then holds."""
    options = settings(
        max_examples=count,
        stateful_step_count=MOST_MOVES,
        deadline=None,
        database=None,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    run_state_machine_as_test(seed(number)(lambda: LabMachine(stage, tally, number)), settings=options)
