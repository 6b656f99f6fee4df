"""A simulated site on which nothing is wrong with most batches, to count the doubts that they get all the same."""

from collections import Counter

from qcdaemon.demo.simulator import on_dirty_crystal
from qcdaemon.lab.calibrations.checking import run_checks
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.records.controls import Readiness
from qcdaemon.service.scoring import score_all
from qcdaemon.store import batch_lists, doubts

A_DAY = 20


def ordinary_days(site, count):
    """Good batches numbered from B1, among others that are OOS. Returns the good ones' verdicts, and their doubts."""
    rng = site.simulator.rng
    site.register_control()
    good = set()
    number = 0
    while len(good) < count:
        if number % A_DAY == 0:
            _begin_day(site, number // A_DAY)
        number += 1
        name = f"DROPS_B{number}_1"
        is_good = rng.random() >= 0.02
        percent = rng.uniform(97, 103) if is_good else rng.uniform(85, 92)
        _measure(site, name, site.simulator.lot("DROPS", percent), is_dirty=rng.random() < 0.05)
        if number % A_DAY == 0:
            site.upload((name, percent * rng.normal(1, 0.005)))
        if is_good:
            good.add(f"B{number}")
    lines = {line.test: line for line in site.lines() if line.batch in good}
    raised = [doubt for doubt in doubts.every(site.lab.db, only_open=False) if doubt.test in lines]
    return Counter(line.verdict.value for line in lines.values()), raised


def _begin_day(site, day):
    for path in site.inbox.iterdir():
        path.unlink()
    site.wait(hours=22)
    if day % 7 == 6:
        run_checks(site.lab, "tester", site.now)
    site.control()
    while control_states(site.lab, site.now)[0].readiness is not Readiness.GOOD:
        site.control(replicates=1)


def _measure(site, name, solution, is_dirty):
    """The analyst sees each spectrum's outcome, and measures again while one is missing."""
    for state in [on_dirty_crystal(solution)] * is_dirty + [solution] * 4:
        site.drop(name, solution=state, replicates=1)
        score_all(site.lab, lambda: site.now)
        if batch_lists.lines(site.lab.db, batch_lists.Search(), 1)[0].verdict != "INCOMPLETE":
            return
