"""Weighing, measuring and assaying a plan's samples, in the simulator."""

from qcdaemon.demo.simulator import PRODUCTS, Solution
from qcdaemon.lab.plans.builds import latest_build, request_build, run_build
from qcdaemon.lab.plans.planning import plan_samples
from qcdaemon.lab.plans.standards import standards_of, type_values
from qcdaemon.quality.sample_sets import Request
from qcdaemon.store import plans

EXCIPIENTS = ("sucrose", "sorbitol", "citrate")
DILUTIONS = {"DROPS": 2, "SYRUP": 1}


def only_drops(site):
    text = site.config.read_text(encoding="utf-8")
    site.edit(text[text.index('[[product]]\ncode = "SYRUP"') : text.index("[checks]")], "")


def formula(product="DROPS"):
    return [f"{name}={DILUTIONS[product] * getattr(PRODUCTS[product], name)} mg/mL" for name in EXCIPIENTS]


def design(site, plan, product="DROPS", validates=False, **sizes):
    return plan_samples(site.lab, plan, product, Request(formula(product), **sizes), validates, "tester", site.now)


def measure(site, number=1, validates=False):
    """Save the spectra of the samples that have none. Returns their AAS values, as typed."""
    values = {}
    day = 1
    for standard in standards_of(site.lab, plans.numbered(site.lab.db, number), validates):
        planned = standard.preparation
        if validates and planned.day != day:
            site.wait(days=1)
            day = planned.day
        if not standard.files:
            solution = Solution(planned.iron * site.simulator.rng.normal(1, 0.005), *planned.excipients)
            site.drop(planned.name, solution=solution)
            values[planned.name] = str(site.simulator.assay(solution))
    return values


def measure_and_assay(site, plan, validates=False):
    values = measure(site, plan.id, validates)
    site.work()
    type_values(site.lab, plan, values, "tester", site.now)


def run_builds(site):
    """As the service would, but in this process."""
    while request := plans.next_build(site.lab.db):
        run_build(site.lab, request, lambda: site.now)


def built(site, plan, recipe=None, leave_out=False):
    request_build(site.lab, plan, recipe, leave_out, False, "tester", site.now)
    run_builds(site)
    return latest_build(site.lab, plan)
