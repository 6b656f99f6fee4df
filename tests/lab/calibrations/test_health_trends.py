import re
from dataclasses import replace

import pytest

from qcdaemon.console.app import create_app
from qcdaemon.demo.simulator import PRODUCTS, Condition
from qcdaemon.lab.calibrations.health_trends import health_trends, health_warnings, watch_health
from qcdaemon.lab.intake.controls import record_maintenance
from qcdaemon.lab.outgoing.weekly_digest import weekly_digest
from qcdaemon.lab.users.signing import unsigned
from qcdaemon.service.schedule import run_due
from tests.support.console import Visitor
from tests.support.safety import good, verdicts


def day(site, solution=None, **condition):
    """Measure one batch on the next day. Returns the sign that each mail so far has warned of."""
    site.wait(days=1)
    site.simulator.condition = Condition(**condition)
    site.measure(f"DROPS_B{site.now:%j}_1", solution=solution)
    watch_health(site.lab, site.now)
    site.work()
    return re.findall("NEEDS CARE: (.*) on vertex70", "\n".join(site.subjects))


@pytest.mark.parametrize(
    ("name", "amounts", "subject", "remedy"),
    [
        ("energy", (1, 1, 1, 0.7, 0.55, 0.45, 0.38), "energy", "source"),
        ("noise", (1.3, 1.7, 2.1, 2.6), "noise", "detector"),
        ("vapour", (0.001, 0.002, 0.003, 0.005), "water vapour", "desiccant"),
        ("carbon_dioxide", (0.03, 0.06, 0.12), "carbon dioxide", "purge"),
        ("shift", (-0.2, -0.3, -0.4, -0.5), "wavenumber shift", "laser"),
    ],
)
def test_the_warning_comes_while_good_batches_still_pass(site, calibration, name, amounts, subject, remedy):
    first = next(amount for amount in amounts if day(site, **{name: amount}))
    assert first != amounts[0]
    (mailed,) = day(site, **{name: first})
    assert mailed == subject and remedy in health_warnings(site.lab)["vertex70"]
    assert verdicts(calibration, site.simulator, good, 100)["PASS"] >= 97


def test_a_sound_instrument_gets_no_warning_even_from_bad_samples(site):
    drops = PRODUCTS["DROPS"]
    for solution in (None, None, replace(drops, foreign=("glucose", 0.02)), replace(drops, contact=0.5, grease=0.01)):
        assert not day(site, solution)
    (trend,) = health_trends(site.lab)
    assert len(trend.signs) == 5


def test_a_warning_is_mailed_again_only_after_recovery_or_maintenance(site):
    assert [len(day(site, carbon_dioxide=amount)) for amount in (0.11, 0.09, 0.11, 0, 0.11)] == [1, 1, 1, 1, 2]
    record_maintenance(site.lab, "vertex70", unsigned("a new seal", site.now))
    assert not health_warnings(site.lab)
    assert len(day(site, carbon_dioxide=0.11)) == 3


def test_failing_light_is_one_warning_though_the_noise_rises_too(site):
    for energy in (1, 1, 1, 0.48, 0.4):
        mailed = day(site, energy=energy)
    assert mailed == ["energy"]


def test_a_warning_shows_everywhere_and_changes_no_verdict(site):
    site.simulator.condition = Condition(vapour=0.007)
    site.measure("DROPS_B1_1")
    run_due(site.lab, site.now)
    (status,) = site.records("status")
    assert status["healthy"] and "desiccant" in status["warnings"][0] and site.batch("B1").verdict == "PASS"
    assert "desiccant" in site.command("doctor").output and "desiccant" in str(weekly_digest(site.lab, site.now))
    site.edit("", "[console]\n")
    site.add_accounts()
    page = Visitor(create_app(site.lab.settings), "qa").get("/controls").text
    assert "desiccant" in page and page.count("<figure>") == 5
    site.command("audit", "verify")
