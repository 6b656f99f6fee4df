"""Every form, sent twice and sent wrongly."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pytest

from qcdaemon.console.app import create_app
from qcdaemon.store import plans
from tests.support.console import Visitor, forms_in, messages
from tests.support.mail_server import MailServer
from tests.support.plans import formula, measure, only_drops, run_builds
from tests.support.site import PASSWORD
from tests.support.validations import add_small_validation

NEW_PASSWORD = "kettle orbit plum 41"
COOKIE = "qcdaemon_8470"


@dataclass
class Case:
    user: str | None
    page: str
    form: str
    typed: dict = field(default_factory=dict)
    file: bytes | None = None
    through: "Case | None" = None  # the form that leads to this one

    def open(self, visitor):
        if self.through is None:
            return visitor.forms(self.page)[self.form]
        page = visitor.send(self.through.open(visitor), **self.through.typed).text
        return next(form for form in forms_in(page) if form.values["form"] == [self.form])

    def send(self, visitor, form, **changes):
        file = {"file": (io.BytesIO(self.file), "a file")} if self.file else {}
        return visitor.send(form, **{**self.typed, **file, **changes})


def story(site, calibration, plain_qcal):
    """Each form in turn, with the site made ready for it."""
    yield Case(None, "/sign-in", "Sign in", {"user": "qa", "password": PASSWORD})
    yield Case("qa", "/", "Sign out")
    passwords = {"password": PASSWORD, "new_password": NEW_PASSWORD, "new_password_again": NEW_PASSWORD}
    yield Case("viewer", "/account", "Change my password", passwords)
    new = {"user": "new", "name": "New", "role": "viewer", "new_password": NEW_PASSWORD}
    yield Case("admin", "/account", "Add an account", new)
    yield Case("admin", "/accounts/new", "Change the account new", {"role": "analyst"})

    site.measure("DORPS_B1_1")
    site.measure("nameless", replicates=1)
    sample = {"product": "DROPS", "batch": "B1", "sample": "1"}
    yield Case("analyst", "/held", "Reassign to the right sample", {"file": ["1", "2", "3"], **sample})
    yield Case("qa", "/held", "Dismiss", {"file": ["4"]})
    yield Case("qa", "/batches/1", "Review")
    yield Case("qa", "/batches/1", "Rejudge")
    readings = [str(reading.id) for reading in site.readings("B1")]
    yield Case("qa", "/batches/1", "Reassign", {"reading": readings, **sample, "batch": "C7"})
    yield Case("qa", "/batches/2", "Invalidate", {"reading": [str(site.readings("C7")[0].id)]})
    site.measure("DROPS_D5_1", percent=90)
    site.measure("DROPS_D5R_1")
    yield Case("analyst", "/alerts", next(name for name in Visitor(site.app, "qa").forms("/alerts") if "Ack" in name))
    yield Case("qa", "/batches/4", "Close doubts", {"doubt": [str(site.doubts("D5R")[0].id)], "investigation": "I-1"})
    row = {"product": "DROPS", "batch": "D5", "value": "5", "unit": "mg/L", "dilution": "5000"}
    typing = Case("analyst", "/aas", "Type a few results", {name: [text, "", ""] for name, text in row.items()})
    yield Case("analyst", "/aas", "Import", through=typing)
    yield Case("qa", "/batches/3", "Settle by AAS", {"investigation": "I-1"})
    site.upload(("DROPS_E1_1", 999))
    yield Case("qa", "/aas/results/2", "Accept or reject it", {"decision": "reject"})

    yield Case("qa", "/controls", "Register a lot", {"lot": "L1", "value": "12.5 mg/mL"})
    site.control()
    yield Case("qa", "/controls", "Invalidate a run of iron on vertex70", {"run": "1"})
    yield Case("analyst", "/controls", "Record maintenance of vertex70")
    yield Case("analyst", "/checks", "Check now")
    site.simulator.gain = 1.04
    site.pairs("F", 7)
    site.simulator.gain = 1
    site.wait(hours=1)
    site.pairs("G", 8)
    site.check()
    yield Case("qa", "/checks", "Lift the suspension of iron on vertex70")
    add_small_validation(site, calibration)
    site.add_account("second", "The second", "qa")
    yield Case("second", f"/calibrations/{calibration.digest}", "Sign method validation 1")
    yield Case("analyst", "/calibrations", "Submit a file that was built elsewhere", file=plain_qcal)

    yield Case("analyst", "/calibrations", "Begin a plan", {"purpose": "move"})
    names, amounts = zip(*(text.split("=") for text in formula()), strict=True)
    excipients = {"excipient": [*names, *[""] * 5], "amount": [*amounts, *[""] * 5]}
    yield Case("analyst", "/plans/1", "Plan the standards of DROPS", excipients)
    site.measure("PLAN1-01")
    yield Case("analyst", "/plans/1", "Set a sample's spectra aside", {"name": "PLAN1-01"})
    values = measure(site)
    site.work()
    yield Case("analyst", "/plans/1", "Type the values of the standards", {"value": list(values.values())})
    yield Case("analyst", "/plans/1", "Build it")
    run_builds(site)
    yield Case("analyst", "/plans/1", "Plan the validation samples of DROPS")
    table = "\n".join(["sample_id,value", *map(",".join, measure(site, validates=True).items())])
    site.work()
    yield Case("analyst", "/plans/1", "Upload the values of the validation samples", file=table.encode())
    yield Case("analyst", "/plans/1", "Validate", {"repeatability": "1,4"})
    yield Case("analyst", "/plans/1", "Submit")
    digest = plans.build(site.lab.db, 1).digest
    yield Case("qa", f"/calibrations/{digest}", "Approve as iron")

    site.edit("", MailServer().settings())  # which is not running
    site.measure("DROPS_H1_1", percent=85)
    yield Case("qa", "/alerts", "Try the mail now")
    site.edit("replicates = 3 ", "replicates = 4 ")
    site.work()
    site.app = create_app(site.lab.requested)
    yield Case("qa", "/settings", "Approve")


@pytest.fixture
def cases(site, calibration, plain_qcal):
    only_drops(site)
    site.edit("", "[console]\n")
    site.add_accounts()
    site.app = create_app(site.lab.settings)
    sent = {"references.preview"}  # it changes nothing

    def each():
        for case in story(site, calibration, plain_qcal):
            visitor = Visitor(site.app, case.user)
            form = case.open(visitor)
            sent.add(site.app.url_map.bind("localhost").match(form.action, "POST")[0])
            yield case, visitor, form

    yield each()
    assert sent == {rule.endpoint for rule in site.app.url_map.iter_rules() if "POST" in rule.methods}


def test_every_form_sent_twice_acts_once_and_tells_its_true_outcome(site, cases):
    for case, visitor, form in cases:
        twin = Visitor(site.app)
        twin.client.set_cookie(COOKIE, visitor.client.get_cookie(COOKIE).value)
        before = site.lab.db.last_entry()
        with ThreadPoolExecutor() as pool:
            responses = list(pool.map(case.send, (visitor, twin), (form, form)))
        responses.append(case.send(visitor, form))  # with the first answer's cookie

        assert [response.status_code for response in responses] == [303] * 3, case.form
        assert len({response.location for response in responses}) == 1, case.form
        told = [messages(one.get(responses[0].location).text) for one in (visitor, twin)]
        assert told[0] == told[1] and [tone for tone, _ in told[0]] in ([], ["plain"], ["caution"]), (case.form, told)
        actions = site.lab.db.rows("SELECT action, subject, detail FROM audit WHERE id > ?", before)
        assert len(actions) == len(set(map(tuple, actions))), case.form
        assert actions or case.form == "Sign out", case.form
        site.work()


def test_every_refused_form_does_nothing_and_keeps_its_values_to_itself(site, cases):
    for case, visitor, form in cases:
        untouched = {name: other.shown for name, other in visitor.forms(case.page).items()}
        before = site.lab.db.last_entry()
        wrong = {"password": "not the password"} if "password" in form.values else {"csrf_token": "expired"}
        response = case.send(visitor, form, **wrong)

        assert response.location == case.page, case.form
        assert [tone for tone, _ in messages(visitor.get(case.page).text)] == ["bad"], case.form
        actions = {row[0] for row in site.lab.db.rows("SELECT action FROM audit WHERE id > ?", before)}
        assert actions <= {"password refused"}, case.form
        for name, other in visitor.forms(case.page).items():
            if name != case.form:
                assert other.shown == untouched[name], (case.form, name)
            elif case.user:
                typed = {key: text if isinstance(text, list) else [text] for key, text in case.typed.items()}
                typed |= {"reason": ["for a test"]} if "reason" in form.values else {}
                kept = {key: text for key, text in typed.items() if "password" not in key}
                assert other.shown == untouched[name] | kept, case.form

        assert case.send(visitor, case.open(visitor)).status_code == 303
        site.work()


def test_nothing_is_chosen_for_the_signer(site, app):
    site.measure("SYRUPP_S1_1")
    site.upload(("DROPS_B1_1", 999))
    qa = Visitor(app, "qa")
    assert not qa.forms("/held")["Reassign to the right sample"].shown
    assert not qa.forms("/aas/results/1")["Accept or reject it"].shown
    assert not Visitor(app, "admin").forms("/account")["Add an account"].shown
    assert qa.submit("/held", "Reassign to the right sample", file="1", batch="S1", sample="1") == "Choose the product."
    assert "whether to accept or reject" in qa.submit("/aas/results/1", "Accept or reject it")
    assert "DROPS B1 sample 1 AAS result 1 Result 999.0 % outside" in qa.read("/aas/results/1")


def test_a_reason_outlives_an_expired_sign_in_for_its_writer_alone(site, app):
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B2_1")
    site.add_account("second", "The second", "qa")
    visitor = Visitor(app, "qa")
    form = visitor.forms("/batches/1")["Review"]
    visitor.idle()
    sign_in = visitor.send(form, reason="A long reason").location
    assert "nothing was done" in visitor.read(sign_in)
    for user, kept in (("second", {}), ("qa", {"reason": ["A long reason"]})):
        assert visitor.send(visitor.forms(sign_in)["Sign in"], user=user, password=PASSWORD).location == "/batches/1"
        assert visitor.forms("/batches/1")["Review"].shown == kept
    assert not visitor.forms("/batches/2")["Review"].shown
    visitor.submit("/batches/1", "Review")
    assert not visitor.forms("/batches/1")["Review"].shown


def test_no_message_claims_what_was_not_done(drifted, app, qcal, plain_qcal):
    site, qa = drifted, Visitor(app, "qa")
    upload = "Submit a file that was built elsewhere"
    told = Visitor(app, "analyst").submit("/calibrations", upload, file=(io.BytesIO(qcal), "iron.qcal"))
    assert told.startswith("Nothing was submitted") and "active as iron, suspended" in told
    told = Visitor(app, "admin").submit("/accounts/qa", "Change the account qa")
    assert told == "The account qa is already qa and enabled, so nothing was changed."

    Visitor(app, "analyst").submit("/calibrations", upload, file=(io.BytesIO(plain_qcal), "next.qcal"))
    told = qa.submit(f"/calibrations/{site.records('calibrations')[1]['digest']}", "Approve as iron", waive="control")
    assert "suspended" in told and "PASS windows" not in told

    site.upload(("DROPS_X1_1", 99))
    number = site.records("reference", "list")[-1]["id"]
    qa.submit(f"/aas/results/{number}", "Reject it", decision="reject")
    assert "was rejected and does not count" in site.upload(("DROPS_X1_1", 99)).rows[0].note


def test_the_same_form_works_once_its_sender_has_signed_in_again(site, app):
    visitor = Visitor(app, "qa")
    form = visitor.forms("/checks")["Check now"]
    visitor.idle()
    assert visitor.send(form).location.startswith("/sign-in")
    with visitor.client.session_transaction() as session:
        session["active"] += 16 * 60
    assert visitor.send(form).location == "/checks"


def test_a_refused_correction_does_not_ride_on_a_later_file(site, app):
    analyst = Visitor(app, "analyst")
    assert "Found no table" in analyst.submit("/aas", "Upload", file=(io.BytesIO(b"?"), "a"), correction="a typo")
    table = io.BytesIO(b"sample_id,value,unit,dilution\nDROPS_B1_1,5,mg/L,5000")
    assert "for this reason: a typo" in analyst.send(analyst.forms("/aas")["Upload"], file=(table, "a")).text
    assert not analyst.forms("/aas")["Upload"].shown
