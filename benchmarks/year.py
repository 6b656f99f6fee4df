"""A simulated year on many sites, with drift and without: python -m benchmarks.year [FIRST_SEED [SITES]]"""

import sys
import tempfile
from collections import Counter
from itertools import count, islice
from pathlib import Path

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock, unlock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator
from qcdaemon.quality.gates import failed, product_gates
from qcdaemon.records.batches import Verdict
from qcdaemon.records.controls import RunOutcome
from tests.support.safety import PRODUCTS
from tests.support.site import Site
from tests.support.year import RulesSite, Staff, TwinSite, faults_for, simulator_for

WEEKS = 52
CALIBRATIONS = 5
TWIN_WEEKS = 6
TWIN_FAULTS_A_YEAR = 40


def calibrations(first):
    """Only those that a site could activate."""
    for seed in count(first):
        calibration = build(gather(*Simulator(seed).calibration_set()), load_recipe("iron-atr"), "mg/mL")
        if any(failed(product_gates(calibration.validation, product), False) for product in PRODUCTS):
            print(f"the calibration of seed {seed} fails a gate, and is not used")
        else:
            yield lock(calibration)


def count_site(site):
    counts = Counter(
        {
            "sites": 1,
            "sites suspended": int(bool(site.suspensions)),
            "failed checks": len(site.suspensions),
            "repairs": len(site.maintenance),
            "runs": len(site.runs),
            "failed runs": sum(run.outcome is RunOutcome.FAILED for run in site.runs),
        }
    )
    for batch in site.batches:
        if batch.name.startswith("B"):
            for group in groups_of(batch):
                counts[group, "batches"] += 1
                counts[group, "ever"] += batch.has_passed
                counts[group, "next control"] += batch.passed_next_control
                counts[group, "end"] += batch.verdict is Verdict.PASS
    return counts


def groups_of(batch):
    distance = abs(batch.percent - 100)
    if distance <= 3:
        yield "97-103%"
        return
    yield "90-94% and 106-110%"
    if distance > 8:
        yield "of those, beyond 92-108%"
    if abs(batch.gain - 1) >= 0.01:
        yield "of those, measured 1% or more off"


def print_escapes(seed, site):
    for batch in site.batches:
        if batch.passed_next_control and abs(batch.percent - 100) >= 6:
            measured = batch.readings[-1].acquired
            before = [run for run in site.runs if run.started < measured][-1:]
            after = [run for run in site.runs if run.started > measured][:1]
            runs = " then ".join(f"{run.outcome} {run.deviation or 0:+.2f}%" for run in before + after)
            print(
                f"seed {seed}: {batch.percent:.2f}% kept a PASS at {batch.judgement.result.text}%; instrument",
                f"{batch.gain - 1:+.2%}, lot's value {batch.lot_error:+.2%}, runs {runs}",
            )


def print_counts(title, counts):
    print(f"{title}:", ", ".join(f"{number} {key}" for key, number in counts.items() if isinstance(key, str)))
    for group in sorted({key[0] for key in counts if isinstance(key, tuple)}):
        print(
            f"  {group}: {counts[group, 'batches']} batches; PASS at some time {counts[group, 'ever']},",
            f"after the next control {counts[group, 'next control']}, at the end {counts[group, 'end']}",
        )


def cross_check(qcal, seed, waived):
    with tempfile.TemporaryDirectory() as folder:
        real = Site(Path(folder) / "site")
        with real.lab:
            twin = TwinSite(real, qcal, unlock(qcal), simulator_for(seed), waived)
            Staff(twin, faults_for(seed, TWIN_WEEKS, TWIN_FAULTS_A_YEAR)).work(TWIN_WEEKS)
    counts = count_site(twin)
    print(
        f"a real site agrees at every step ({'waived' if waived else 'control'}): {len(twin.batches)} batches,",
        f"{counts['failed runs']} failed runs, {counts['failed checks']} failed checks",
    )


def main(first=5000, sites=200):
    totals = {"drift": Counter(), "drift, control waived": Counter(), "no drift": Counter()}
    for number, qcal in enumerate(islice(calibrations(first + sites), min(CALIBRATIONS, sites))):
        calibration = unlock(qcal)
        if number == 0:
            cross_check(qcal, first, waived=False)
            cross_check(qcal, first + 1, waived=True)
        for seed in range(first + number, first + sites, CALIBRATIONS):
            faults = faults_for(seed, WEEKS)
            controlled = Staff(RulesSite(calibration, simulator_for(seed), waived=False), faults).work(WEEKS)
            waived = Staff(RulesSite(calibration, simulator_for(seed), waived=True), faults).work(WEEKS)
            stable = Staff(RulesSite(calibration, simulator_for(seed), waived=False), [], with_bad_batches=False)
            print_escapes(seed, controlled)
            totals["drift"].update(count_site(controlled))
            totals["drift, control waived"].update(count_site(waived))
            totals["no drift"].update(count_site(stable.work(WEEKS)))
    for title, counts in totals.items():
        print_counts(title, counts)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
