"""From an empty site to its first PASS, in Chromium, with no command after the first account."""

from playwright.sync_api import expect

from qcdaemon.demo.simulator import PRODUCTS
from qcdaemon.records.system import now
from tests.support.browsing import fill, go, sign, sign_in
from tests.support.mail_server import free_port
from tests.support.plans import formula, measure, only_drops
from tests.support.site import PASSWORD

FIRST_PASSWORD = "kettle orbit plum 41"


def follow_the_checklist(page, title):
    go(page, "Bench")
    expect(page.locator("[aria-current=step] a")).to_have_text(title)
    go(page, title)


def add_accounts(page, address):
    sign_in(page, address, "it")
    follow_the_checklist(page, "Add accounts for an analyst and for QA")
    for role in ("analyst", "qa"):
        form = fill(page, "Add an account", user=role, name=f"The {role}", role=role, new_password=FIRST_PASSWORD)
        sign(page, "A new site", form=form)
        expect(page.get_by_role("status")).to_contain_text(f"{role} is added")
    for role in ("qa", "analyst"):
        sign_in(page, address, role, FIRST_PASSWORD)
        go(page, "Choose your own")
        passwords = {"password": FIRST_PASSWORD, "new_password": PASSWORD, "new_password_again": PASSWORD}
        fill(page, "Change my password", **passwords).get_by_role("button").dblclick()
        expect(page.get_by_role("status")).to_contain_text("Your password is changed")


def plan_and_measure(site, page):
    follow_the_checklist(page, "Plan the standards")
    page.get_by_label("A new calibration").check()
    page.get_by_role("button", name="Begin").click()
    for row, text in enumerate(formula()):
        page.get_by_label(f"Excipient {row + 1}").fill(text.partition("=")[0])
        page.get_by_label("Amount").nth(row).fill(text.partition("=")[2])
    page.get_by_role("button", name="Plan").click()
    go(page, "Print the weighing sheet")
    expect(page.get_by_role("cell", name="PLAN1-")).to_have_count(36)
    follow_the_checklist(page, "Weigh and measure them")
    values = measure(site)
    expect(page.locator(".ticks .measured")).to_have_count(36)

    follow_the_checklist(page, "Enter their AAS values")
    go(page, "AAS")
    export = "sample_id,value,unit,dilution\n" + "".join(
        f"{name},{value},mg/L,1000\n" for name, value in values.items()
    )
    page.locator("input[type=file]").set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": export.encode()}
    )
    page.get_by_role("button", name="Preview").first.click()
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("status")).to_contain_text("36 accepted")


def build_validate_and_submit(site, page):
    follow_the_checklist(page, "Build the calibration, and read its report")
    page.get_by_role("button", name="Build").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("every gate is met")).to_be_visible(timeout=120_000)
    go(page, "Read its report")
    expect(page.locator(".word")).to_have_text("GATES MET")
    go(page, "Plan 1")

    fill(page, "Plan the validation samples of DROPS").get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("Planned 12 samples")
    site.wait(days=-3)  # so that what follows these two days is not in the future
    values = measure(site, validates=True)
    expect(page.locator(".ticks .measured")).to_have_count(48)
    form = fill(page, "Type the values of the validation samples")
    for name, value in values.items():
        form.get_by_label(name).fill(value)
    form.get_by_role("button").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")
    sign(page, "Protocol 1", form=fill(page, "Validate"))
    expect(page.get_by_role("status")).to_contain_text("is PASSED")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("status")).to_contain_text("Submitted")


def approve_and_register_a_control(page):
    follow_the_checklist(page, "Have QA approve it")
    go(page, "the calibration's page")
    sign(page, "Read", form=fill(page, "Sign method validation 1"))
    sign(page, "Read", form=fill(page, "Approve as iron"))
    expect(page.get_by_role("status")).to_contain_text("Approved, but not yet ready")
    follow_the_checklist(page, "Have QA register a control lot")
    sign(page, "Assayed", form=fill(page, "Register a lot", lot="L1", value="12.5 mg/mL"))


def test_from_an_empty_site_to_its_first_pass(bare_site, page):
    site, port = bare_site, free_port()
    address = f"http://127.0.0.1:{port}/"
    only_drops(site)
    site.edit("", f'[console]\nlisten = "127.0.0.1:{port}"\n')
    site.command("user", "add", "it", "--role", "admin", "--reason", "the first account", typed=f"{PASSWORD}\n")
    with site.serving() as service:
        assert service.console_is_up.wait(20)
        add_accounts(page, address)
        sign_in(page, address, "analyst")
        expect(page.locator("#naming")).to_contain_text(f"save to {site.inbox}. Name a batch's sample")
        plan_and_measure(site, page)
        build_validate_and_submit(site, page)
        sign_in(page, address, "qa")
        approve_and_register_a_control(page)

        go(page, "Bench")
        expect(page.locator("[aria-current=step] a")).to_have_text("Measure the control")
        site.simulator.clock = now().replace(microsecond=0)
        site.drop("CONTROL_L1_1", solution=PRODUCTS["DROPS"])
        expect(page.locator("[aria-current=step] a")).to_have_text("Measure a batch")
        site.drop("DROPS_B1_1")
        expect(page.locator(".latest .word")).to_have_text("PASS")
    assert not site.held and [line.batch for line in site.lines()] == ["B1"]
