"""The console as people use it: in Chromium, against the running service."""

from functools import partial
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from qcdaemon.calibration.building import build
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import Choices, Recipe
from qcdaemon.lab.calibrations.checking import run_checks
from qcdaemon.lab.intake.references import import_references
from qcdaemon.records.accounts import Role
from qcdaemon.records.system import now
from tests.support.browsing import go, sign, sign_in, type_on
from tests.support.mail_server import free_port
from tests.support.site import PASSWORD, eventually


@pytest.fixture
def console(site, page):
    """Returns a function that signs in."""
    port, errors = free_port(), []
    site.edit("", f'[console]\nlisten = "127.0.0.1:{port}"\n')
    site.add_accounts()
    page.on("pageerror", lambda error: errors.append(error))
    with site.serving() as service:
        assert service.console_is_up.wait(20)
        yield partial(sign_in, page, f"http://127.0.0.1:{port}/")
    assert not errors


def test_watch_a_batch_arrive(site, page, console):
    console("viewer")
    expect(page.get_by_text("Nothing has been measured for a batch yet")).to_be_visible()
    site.drop("DROPS_B1_1", replicates=2)
    expect(page.locator(".latest")).to_contain_text("2 of 3 received")
    expect(page.locator(".latest .next")).to_have_text("Measure 1 more spectrum of sample 1.")
    site.drop("DROPS_B1_1", replicates=1)
    expect(page.locator(".latest .word")).to_have_text("PASS")
    page.context.set_offline(True)
    expect(page.get_by_text("Not connected")).to_be_visible()


def test_fix_a_mistyped_name_by_keyboard(site, page, console):
    console("analyst")
    site.drop("DORPS_B1_1")
    go(page, "3 files held")
    page.get_by_text("Reassign to the right sample").press("Enter")
    type_on(page, "", " ", " ", " ", "D", "B1", "1", "DORPS was a slip", PASSWORD)
    expect(page.locator(".word")).to_have_text("PASS")
    expect(page.get_by_text("DORPS was a slip")).to_be_visible()
    assert not site.held


def test_drop_an_aas_file_and_see_every_row_first(site, page, console):
    console("analyst")
    go(page, "AAS")
    script = "text => { const d = new DataTransfer(); d.items.add(new File([text], 'week1.csv')); return d; }"
    dropped = page.evaluate_handle(
        script, "sample_id;value;unit;dilution\nDROPS_B1_1;5,01;mg/L;5000\nDROPS_B2_1;OVER;mg/L;5000"
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": dropped})
    expect(page.locator("td .badge")).to_have_text(["accepted: no spectra", "refused"])
    assert not site.records("reference", "list")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("status")).to_contain_text("1 accepted")
    assert [result["value"] for result in site.records("reference", "list")] == [5.01]


def test_take_an_oos_through_to_a_signed_outcome_on_a_phone(site, page, console):
    page.set_viewport_size({"width": 360, "height": 720})
    console("qa")
    site.drop("DROPS_B1_1", percent=92)
    expect(page.locator(".latest .word")).to_have_text("OOS")
    go(page, "AAS")
    page.get_by_text("Type a few results").click()
    page.get_by_label("Product").first.select_option("DROPS")
    for label, text in (("Batch", "b1"), ("Value", "4,95"), ("Dilution", "5000")):
        page.get_by_label(label).first.fill(text)
    for leave in (page.go_back, page.get_by_role("link", name="Cancel").click):
        page.locator("details").get_by_role("button", name="Preview").click()
        expect(page.get_by_text("Nothing is imported yet")).to_be_visible()
        leave()
        expect(page.get_by_label("Value").first).to_have_value("4,95")
    page.locator("details").get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Import").click()
    go(page, "Batches")
    go(page, "DROPS B1")
    page.get_by_text("Settle by AAS").click()
    page.get_by_role("textbox", name="Investigation reference").fill("INV-12")
    sign(page, "A dilution error at the bench", password="a wrong password")
    expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    expect(page.get_by_role("textbox", name="Investigation reference")).to_have_value("INV-12")
    sign(page, "A dilution error at the bench")
    go(page, "Revision 2")
    expect(page.locator(".banner")).to_contain_text("99.0 % by AAS")
    expect(page.get_by_text("settled it by AAS (investigation INV-12), seeing revision 1")).to_be_visible()


def test_long_names_push_nothing_off_a_phone(site, page, console):
    long = "B1234" * 14
    for name in (f"DROPS_{long}_1", f"DROPS_{long}2_1", long):
        site.drop(name, percent=92)
    eventually(lambda: len(site.lines()) == 2 and site.held and site.mails)
    import_references(
        site.lab, f"sample_id,value,unit,dilution\nDROPS_{long}_1,5,mg/L,5000".encode(), long, long, now()
    )
    run_checks(site.lab, long, now())
    page.set_viewport_size({"width": 360, "height": 720})
    console("qa")
    paths = "held batches batches/1 trends aas aas/results/1 aas/uploads/1 controls checks checks/1 calibrations alerts"
    for path in ("", *paths.split(), "mails/1", "settings", "audit", "account"):
        assert page.goto(urljoin(page.url, f"/{path}")).ok
        page.evaluate("document.querySelectorAll('details').forEach(form => form.open = true)")
        widest = "Math.max(...[...document.querySelectorAll('main *')].map(part => part.getBoundingClientRect().right))"
        assert page.evaluate(widest) <= 360, path


def test_a_second_person_approves_a_calibration(site, page, console, calibration, tmp_path):
    recipe = Recipe(name="plain", pipeline=[Choices(regions=[(1500, 900)], model="pls", scale="restore")])
    (path := tmp_path / "next.qcal").write_bytes(lock(build(calibration.library, recipe, "mg/mL")))
    site.drop("DROPS_B1_1")
    site.add_account("second", "The second", Role.QA)
    console("second")
    expect(page.locator(".latest .word")).to_have_text("PASS")
    go(page, "Calibrations")
    page.get_by_text("Submit a file").click()
    page.locator("input[type=file]").set_input_files(path)
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("You submitted this calibration")).to_be_visible()
    expect(page.get_by_text("Approve as iron")).to_have_count(0)
    console("qa")
    go(page, "Calibrations")
    go(page, "next.qcal")
    expect(page.get_by_text("Flagged, of the latest 3 routine spectra")).to_be_visible()
    go(page, "Read the validation report")
    expect(page.locator(".word")).to_have_text("GATES MET")
    page.go_back()
    page.get_by_text("Approve as iron").click()
    sign(page, "As good, and simpler")
    expect(page.locator("h1")).to_contain_text("active as iron")
