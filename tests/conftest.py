import os
import shutil
import sys
from functools import partial

import pytest
from werkzeug.security import generate_password_hash

from qcdaemon.calibration.building import build, one_thread
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock, unlock
from qcdaemon.calibration.recipe import Choices, Recipe, load_recipe
from qcdaemon.console.app import create_app
from qcdaemon.demo.simulator import Simulator
from qcdaemon.lab.users import accounts
from qcdaemon.records.checks import Outcome
from tests.support import sets
from tests.support.mail_server import MailServer
from tests.support.released import unpack
from tests.support.site import Site

NO_DATA = "needs the public data sets"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip is a failure, unless the public data is absent or the test is marked as for another platform."""
    report = yield
    if not os.environ.get("CI") or not report.skipped or hasattr(report, "wasxfail"):
        return report
    lacks_data = "data" in item.fixturenames and not sets.are_present()
    other_platform = sys.platform != "linux" and item.get_closest_marker("skipif")
    if not lacks_data and not other_platform:
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]}. In CI, this test must run."
    return report


def pytest_terminal_summary(terminalreporter):
    skipped = [report for report in terminalreporter.stats.get("skipped", []) if NO_DATA in report.longrepr[2]]
    if not skipped:
        return
    terminalreporter.section("skipped for lack of the public data sets")
    for test in sorted({report.nodeid.partition("[")[0] for report in skipped}):
        terminalreporter.line(test)
    terminalreporter.line(
        f"These need real spectra, AAS exports or R's results, which are not in the repository or in {sets.DATA}. "
        "To run them, set QCDAEMON_TEST_DATA to a folder that holds the data. Fuzzing uses simulated files without it."
    )


@pytest.fixture(scope="session", autouse=True)
def one_thread_each():
    """The tests run in parallel already."""
    with one_thread():
        yield


@pytest.fixture(autouse=True)
def quick_passwords(monkeypatch):
    """A real hash takes 0.1 s by design. The test of accounts undoes this."""
    monkeypatch.setattr(accounts, "generate_password_hash", partial(generate_password_hash, method="pbkdf2:sha256:1"))


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not sets.are_present():
        pytest.skip(NO_DATA)
    return sets.DATA


@pytest.fixture(scope="session")
def qcal():
    return lock(build(gather(*Simulator(11).calibration_set()), load_recipe("iron-atr"), "mg/mL"))


@pytest.fixture(scope="session")
def calibration(qcal):
    return unlock(qcal)


@pytest.fixture(scope="session")
def plain_qcal(calibration):
    """Another calibration on the same spectra."""
    recipe = Recipe(name="plain", pipeline=[Choices(regions=[(1500, 900)], model="pls", scale="restore")])
    return lock(build(calibration.library, recipe, "mg/mL"))


@pytest.fixture
def bare_site(tmp_path):
    """A site with no calibration yet."""
    site = Site(tmp_path / "site")
    yield site
    site.lab.db.close()


@pytest.fixture
def site(bare_site, qcal):
    bare_site.activate(qcal)
    return bare_site


@pytest.fixture
def app(site):
    """The site's console, with an account for each role."""
    site.edit("", "[console]\n")
    site.add_accounts()
    return create_app(site.lab.settings)


@pytest.fixture
def controlled(bare_site, qcal):
    """A site under the default rules, with the control lot L1 registered and not yet measured."""
    bare_site.activate(qcal, waive=())
    bare_site.register_control()
    return bare_site


@pytest.fixture
def busy(site):
    """A site on which a little of everything has happened."""
    site.measure("DROPS_B1_1", percent=90)
    site.measure("DORPS_B2_1")
    site.pairs("A", 1)
    site.upload(("DROPS_B1_1", 99))
    site.command("reassign", *site.held, "--product", "DROPS", "--batch", "B2", "--reason", "a slip")
    site.command(
        "invalidate", "DROPS", "B1", "--file", "DROPS_B1_1.0", "--investigation", "INV-1", "--reason", "a bubble"
    )
    site.command("settle", "DROPS", "B1", "--investigation", "INV-1", "--reason", "a lab error")
    site.check()
    site.add_accounts()
    return site


@pytest.fixture
def drifted(site):
    """A site with one OK check, and then a failed one."""
    site.pairs("GOOD", 6)
    assert site.check().agreement.outcome is Outcome.OK
    site.simulator.gain = 1.035
    site.pairs("DRIFT", 7)
    return site


@pytest.fixture
def good():
    """A spectrum of drops at their label claim."""
    simulator = Simulator(3)
    return simulator.measure("A", simulator.lot("DROPS"))[0]


@pytest.fixture
def released(tmp_path):
    """A fresh copy of the files in tests/released, which today's code has not yet opened."""
    return unpack(tmp_path / "released")


@pytest.fixture
def released_site(released):
    """That copy's site, opened and so upgraded. It has the accounts of `Site.add_accounts`."""
    site = Site(released.site)
    yield site
    site.lab.db.close()


@pytest.fixture
def mail_server():
    with MailServer() as server:
        yield server


@pytest.fixture
def mailing(site, mail_server):
    site.edit("", mail_server.settings())
    return site


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("QCDAEMON_TEST_BROWSER") or shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not on PATH: install it, or set QCDAEMON_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        yield context.new_page()
