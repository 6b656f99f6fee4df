import os
import shutil

import pytest

from benchmarks.sets import DATA
from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock, unlock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator
from tests.mail_server import MailServer
from tests.site import Site


def require(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """Public data sets, which are not part of the repository."""
    require(DATA.is_dir(), "the public test data is absent: set QCDAEMON_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def qcal():
    return lock(build(gather(*Simulator(11).calibration_set()), load_recipe("iron-atr"), "mg/mL"))


@pytest.fixture(scope="session")
def calibration(qcal):
    return unlock(qcal)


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
def mail_server():
    with MailServer() as server:
        yield server


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = os.environ.get("QCDAEMON_TEST_BROWSER") or shutil.which("chromium")
    require(chromium, "Chromium is not on PATH: install it, or set QCDAEMON_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        yield context.new_page()
