"""The console's rules, through Flask's test client. test_browser.py uses it as people do."""

import io
import re

import pytest
from python_calamine import CalamineWorkbook

from qcdaemon.cli import cli
from qcdaemon.console.app import create_app
from qcdaemon.lab.batches import actions
from qcdaemon.lab.plans.planning import plan_product
from qcdaemon.lab.users.accounts import change_account
from qcdaemon.quality.sample_sets import Request
from qcdaemon.records.accounts import Role
from tests.support.console import Visitor, words
from tests.support.plans import formula
from tests.support.site import PASSWORD
from tests.support.validations import add_small_validation

# Stated here, apart from the code: the least role for each form. Every other page needs a viewer, except OPEN.
COMMAND_LINE = rf"`|(?<!\S)--[a-z]|qcdaemon ({'|'.join(cli.commands)})\b"
OPEN = {"/sign-in", "/health"}
FORMS = {
    "viewer": "/sign-out /account/password /mails/retry",
    "analyst": "/held/reassign /batches/reassign /aas/preview /aas/import /calibrations /checks /alerts/acknowledge "
    "/controls/maintenance /plans /plans/<int:plan>/samples /plans/<int:plan>/values /plans/<int:plan>/set-aside "
    "/plans/<int:plan>/build /plans/<int:plan>/validate /plans/<int:plan>/submit",
    "qa": "/held/dismiss /batches/invalidate /batches/rejudge /batches/settle /batches/review /aas/decide "
    "/calibrations/<digest>/approve /checks/lift /controls/lots /controls/invalidate /batches/close-doubts "
    "/settings/approve /validations/sign",
    "admin": "/account/add /account/change",
}


def pages(app, calibration):
    values = {"<digest>": calibration.digest, "<any(csv, xlsx):form>": "csv", "<user>": "qa"}
    values["<any(checklist, standards, validation, build):part>"] = "standards"
    for rule in sorted(app.url_map.iter_rules(), key=lambda rule: rule.rule == "/sign-out"):
        (method,) = rule.methods - {"HEAD", "OPTIONS"}
        yield rule.rule, method, re.sub("<.*?>", lambda found: values.get(found[0], "1"), rule.rule)


@pytest.mark.parametrize("role", [None, *Role])
def test_every_route_for_every_role(site, app, calibration, role):
    site.measure("DROPS_B1_1", percent=90)
    site.measure("nameless")
    site.upload(("DROPS_B1_1", 99), ("DROPS_B2_1", 999))
    site.check()
    add_small_validation(site, calibration)
    plan_product(site.lab, "DROPS", Request(formula()), "tester", site.now)
    visitor, least = Visitor(app, role), {path: Role(name) for name, paths in FORMS.items() for path in paths.split()}
    for rule, method, path in pages(app, calibration):
        response = visitor.get(path) if method == "GET" else visitor.post(path)
        to_sign_in = response.status_code == 303 and response.location.startswith("/sign-in")
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
        if rule in OPEN:
            assert response.status_code == (200 if method == "GET" else 400), rule
        elif role is None:
            assert to_sign_in, rule
        elif method == "GET":
            assert response.status_code == (403 if rule == "/accounts/<user>" and role != "admin" else 200), rule
            if response.mimetype == "text/html":
                assert not re.search(COMMAND_LINE, words(response.text)), rule
        else:
            is_allowed = least[rule] in ("viewer", "admin") if role == "admin" else role.covers(least[rule])
            assert response.status_code in ((303, 400) if is_allowed else (403,)), rule


def test_markup_and_formulas_stay_text(site, app, calibration):
    hostile = "=1+<img src=x onerror=alert(1)>"
    in_a_name = "=1+&img" if site.folder.drive else hostile  # Windows allows no < or > in a file's name
    site.measure(f"DROPS_{in_a_name}_1", percent=90)
    site.measure(in_a_name)
    batch = site.lines()[0].batch
    site.upload((f"DROPS_{batch}_1", 99), correction=hostile)
    site.check()
    actions.review(site.lab, site.seen(batch), site.signature(reason=hostile))
    add_small_validation(site, calibration, hostile)
    plan_product(site.lab, "DROPS", Request(formula()), hostile, site.now)
    visitor = Visitor(app, "qa")
    shown = {
        path: visitor.get(path).data.decode(errors="replace")
        for _, method, path in pages(app, calibration)
        if method == "GET"
    }
    downloads = ("/batches.csv", "/batches/1/bundle", f"/calibrations/{calibration.digest}/file")
    assert not [path for path, page in shown.items() if "<img" in page.lower() and path not in downloads]
    assert all("&lt;img" in shown[path] for path in ("/batches/1", "/audit", "/aas", "/calibrations"))
    assert ("&amp;img" if site.folder.drive else "&lt;img") in shown["/mails/1"]
    assert f"DROPS,'{batch}," in shown["/batches.csv"]
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(visitor.get("/batches.xlsx").data))
    row = sheet.get_sheet_by_index(0, load_merged_cells=False).to_python()[1]
    assert (row[1], row[5]) == (batch, float(site.lines()[0].result))


def test_each_empty_page_says_what_to_do(bare_site):
    bare_site.edit("", "[console]\n")
    app = create_app(bare_site.lab.settings)
    assert "qcdaemon user add" in Visitor(app).get("/sign-in").text
    bare_site.add_accounts()
    visitor = Visitor(app, "viewer")
    for path in ("/", "/held", "/batches", "/trends", "/aas", "/checks", "/calibrations", "/alerts", "/audit?words=zz"):
        assert 'class="empty"' in visitor.get(path).text, path
    assert (visitor.get("/health").status_code, visitor.get("/health").json) == (503, {"healthy": False})


def test_filters_and_the_audit_trail(site, app):
    site.measure("DROPS_B1_1", percent=90)
    site.wait(days=3)
    site.measure("SYRUP_S1_1")
    for replicates in (("3 ", "5 "), ("5 ", "3 "), ("3 ", "4 ")):  # the first is withdrawn
        site.edit(*(f"replicates = {count}" for count in replicates))
        site.work()
    site.signed("qa", "settings", "approve")
    visitor, today = Visitor(app, "viewer"), site.now.astimezone(site.lab.settings.site.zone).date()
    for query, found in (
        ("verdict=OOS", ["B1"]),
        ("product=SYRUP", ["S1"]),
        ("text=b1", ["B1"]),
        (f"from={today}", ["S1"]),
    ):
        assert re.findall(r'/batches/\d+">\w+ (\w+)', visitor.get(f"/batches?{query}").text) == found
    trail = visitor.get("/audit?words=settings").text
    assert all(part in trail for part in ("replicates</td><td>3</td><td>4</td>", "reason: for a test", "withdrawn"))
    for path, code in (
        ("/batches?from=soon", 400),
        ("/batches/99", 404),
        (f"/batches/{10**30}", 404),
        ("/nothing", 404),
    ):
        assert visitor.get(path).status_code == code


def test_an_idle_session_keeps_only_the_bench(app):
    visitor = Visitor(app, "qa")
    visitor.idle()
    assert [visitor.get(path).status_code for path in ("/", "/bench/live", "/batches")] == [200, 200, 303]


def test_signing_out_or_a_changed_account_ends_the_session_for_good(site, app):
    first, second = Visitor(app, "qa"), Visitor(app, "qa")
    stolen = first.client.get_cookie("qcdaemon_8470").value
    first.post("/sign-out")
    first.client.set_cookie("qcdaemon_8470", stolen)
    assert (first.get("/").status_code, second.get("/").status_code) == (303, 200)
    change_account(site.lab, "qa", site.signature("admin"), role=Role.VIEWER)
    assert second.get("/").status_code == 303


def test_forged_oversized_and_misdirected_requests_are_refused(app):
    visitor = Visitor(app, "qa")
    assert "expired" in visitor.client.post("/checks").text
    assert visitor.post("/aas/preview", file=(io.BytesIO(bytes(5 * 2**20)), "a.csv")).status_code == 413
    assert visitor.get("/health", headers={"Host": "other.example.org"}).status_code == 400
    for target in ("//other.example.org", "/\\other.example.org", "https://other.example.org"):
        assert visitor.post("/sign-in", user="qa", password=PASSWORD, next=target).location == "/"
