"""The console as people use it: in Chromium, against the running service."""

import pytest
from playwright.sync_api import expect

from qcdaemon.calibration.building import build
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import Choices, Recipe
from qcdaemon.records.accounts import Role
from tests.support.mail_server import free_port
from tests.support.site import PASSWORD

expect.set_options(timeout=20_000)


@pytest.fixture
def console(site, page):
    """Returns a function that signs in."""
    port, errors = free_port(), []
    site.edit("", f'[console]\nlisten = "127.0.0.1:{port}"\n')
    site.add_accounts()
    page.on("pageerror", lambda error: errors.append(error))

    def sign_in(user):
        page.context.clear_cookies()
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_label("User name").focus()
        type_on(page, user, PASSWORD)
        expect(page.get_by_role("link", name=f"The {user}")).to_be_visible()

    with site.serving() as service:
        assert service.console_is_up.wait(20)
        yield sign_in
    assert not errors


def type_on(page, *entries):
    """Type each entry and press Tab; after the last, Enter."""
    for number, text in enumerate(entries, 1):
        page.keyboard.type(text)
        page.keyboard.press("Tab" if number < len(entries) else "Enter")


def go(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def sign(page, reason, password=PASSWORD):
    form = page.locator("details[open]")
    form.get_by_label("Reason", exact=True).fill(reason)
    form.get_by_label("Your password").fill(password)
    form.get_by_role("button", name="Sign").click()


def test_watch_a_batch_arrive(site, page, console):
    console("viewer")
    expect(page.get_by_text("Nothing has been measured yet")).to_be_visible()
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
    type_on(page, "", " ", " ", " ", "", "B1", "", "DORPS was a slip", PASSWORD)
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
    expect(page.locator("td .badge")).to_have_text(["accepted", "refused"])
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
    for label, text in (("Batch", "b1"), ("Value", "4,95"), ("Dilution", "5000")):
        page.get_by_label(label).first.fill(text)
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
    page.go_back()
    for name in (
        "Bench",
        "Held",
        "Batches",
        "Trends",
        "AAS",
        "Checks",
        "Calibrations",
        "Alerts",
        "Settings",
        "Audit",
        "The qa",
    ):
        go(page, name)
        page.wait_for_load_state()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_a_second_person_approves_a_calibration(site, page, console, calibration, tmp_path):
    recipe = Recipe(name="plain", pipeline=[Choices(regions=[(1500, 900)], model="pls", scale="restore")])
    (path := tmp_path / "next.qcal").write_bytes(lock(build(calibration.library, recipe, "mg/mL")))
    site.drop("DROPS_B1_1")
    site.add_account("second", "The second", Role.QA)
    console("second")
    expect(page.locator(".latest .word")).to_have_text("PASS")
    go(page, "Calibrations")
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
