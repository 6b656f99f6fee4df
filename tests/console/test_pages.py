"""Pages say what is so, and things can be found."""

import io
import re

import pytest

from qcdaemon.console.app import create_app
from qcdaemon.lab.batches import actions
from qcdaemon.lab.outgoing.faults import announce_faults
from qcdaemon.lab.outgoing.health import problems
from qcdaemon.store import database
from tests.support.console import Visitor, messages, words


@pytest.fixture
def qa(app):
    return Visitor(app, "qa")


def console_of(site, user):
    site.edit("", "[console]\n")
    site.add_accounts()
    return Visitor(create_app(site.lab.settings), user)


def next_steps(visitor, test=1):
    """On the bench and on the batch's page, which must agree."""
    pages = (visitor.get(path).text for path in ("/", f"/batches/{test}"))
    (step,) = {words(re.search(r'<p class="next">(.*?)</p>', page)[1]).removeprefix("Next: ") for page in pages}
    return step


def test_next_moves_on_after_a_review(site, qa):
    site.measure("DROPS_B1_1")
    assert next_steps(qa).startswith("Review this report")
    qa.submit("/batches/1", "Review")
    assert next_steps(qa) == "The qa has reviewed it. A person may now release the batch."
    assert "The qa has reviewed it" in qa.read("/batches/1/revisions/2")


@pytest.mark.parametrize(
    ("percent", "by_aas", "step"),
    [
        (90, 99, "Its AAS result is inside the limits."),
        (90, 90, "Its AAS result is outside the limits too."),
        (100, 90, "Hold the batch and open an OOS investigation."),
        (94.5, 99, "Have the batch settled by its AAS result."),
        (94.5, 999, "Have QA accept or reject its held AAS result."),
    ],
)
def test_next_moves_on_after_an_aas_result(site, qa, percent, by_aas, step):
    site.measure("DROPS_B1_1", percent)
    site.upload(("DROPS_B1_1", by_aas))
    assert next_steps(qa).startswith(step)


def test_next_moves_on_after_an_activation(bare_site, qcal, plain_qcal, calibration):
    site = bare_site
    site.wait(days=-91)
    site.activate(qcal)
    site.wait(days=91)
    site.measure("DROPS_B1_1")
    qa = console_of(site, "qa")
    assert next_steps(qa).startswith("Confirm by AAS")
    site.activate(plain_qcal)
    assert next_steps(qa).endswith("Have QA rejudge the batch.")
    assert "It is retired." in qa.read(f"/calibrations/{calibration.digest}/report")
    assert qa.submit("/batches/1", "Rejudge") == "Signed. The batch is PASS."


@pytest.mark.parametrize("placed", [2, 3])
def test_a_held_replicate_is_what_to_fix(site, qa, placed):
    site.drop("DROPS_B1_1", replicates=placed)
    (held,) = site.measure("DROPS B1 1", replicates=1)
    assert next_steps(qa) == "Fix the held file that names this batch."
    assert f"measured {held.acquired.astimezone(site.lab.settings.site.zone):%Y-%m-%d %H:%M}" in qa.read("/held")
    assert "none is held now" not in qa.read("/alerts")
    qa.submit("/held", "Dismiss", file=str(placed + 1))
    assert "none is held now" in qa.read("/alerts")


def test_the_bench_shows_the_newest_spectrum_and_no_rejudged_batch(site, qa):
    site.measure("DROPS_OLD1_1")
    for sample in (2, 3, 1):
        site.measure(f"DROPS_B2_{sample}")
    actions.rejudge(site.lab, site.seen("OLD1"), site.signature())
    latest = words(qa.get("/bench/live").text.partition("</section>")[0])
    day = site.now.astimezone(site.lab.settings.site.zone).date()
    assert "OLD1" not in latest and re.search(rf"{day} \S+ DROPS_B2_1.2: used\.$", latest)


def test_alerts_tell_a_live_fault_from_one_that_has_ended(site, qa):
    def look():
        announce_faults(site.lab, problems(site.lab, site.now), site.now)
        site.work()
        return qa.read("/alerts")

    site.inbox.rmdir()
    assert "still a fault" in look()
    assert all("1 fault" in page and "1 open alert" in page for page in map(qa.read, ("/batches", "/audit", "/aas")))
    qa.submit("/alerts", "Acknowledge alert 1")
    assert "nothing to do" not in look() and "cannot be read" in look()
    site.inbox.mkdir()
    assert "nothing to do" in look() and "ended" in look()
    site.inbox.rmdir()
    assert (look().count("still a fault"), look().count("ended")) == (1, 1)


def test_the_preview_warns_of_an_oos_and_of_an_id_with_no_spectra(site, qa):
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B2_1")
    rows = "DROPS_B1_1,4.5", "DROPS_B2_1,5", "DROPS_B2_2,5", "DROPS_B9_1,5"
    table = "sample_id,value,unit,dilution\n" + "".join(f"{row},mg/L,5000\n" for row in rows)
    page = qa.send(qa.forms("/aas")["Upload"], file=(io.BytesIO(table.encode()), "a.csv")).text
    assert re.findall(r'<span class="badge (\w+)">', page) == ["bad", "good", "caution", "caution"]
    ((tone, summary),) = messages(page)
    assert tone == "bad" and "Outside the limits: DROPS_B1_1. With no spectra: DROPS_B2_2, DROPS_B9_1." in summary


def test_an_account_is_audited_field_by_field(app):
    admin = Visitor(app, "admin")
    assert "easy to guess" in admin.submit("/accounts/qa", "Change the account qa", new_password="Password2027")
    admin.submit("/accounts/qa", "Change the account qa", role="admin", new_password="kettle orbit plum 41")
    assert "Account changed qa Field Before After role qa admin password old new" in admin.read("/audit")
    for _ in range(7):
        Visitor(app).post("/sign-in", user="viewer", password="wrong")
    assert admin.read("/audit").count("User locked out viewer") == 1


def test_error_pages_keep_the_navigation(site, qa, monkeypatch):
    for path in ("/nothing", "/batches/9", "/aas/preview", "/accounts/qa", "/batches?from=soon"):
        response = qa.get(path)
        assert response.status_code >= 400 and "Bench Held Batches" in words(response.text), path
    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    site.lab.db.run("BEGIN EXCLUSIVE")
    response = qa.get("/batches")
    assert response.status_code == 503 and "Bench Held Batches" in words(response.text)


def test_searches_take_words_in_any_order_and_case(site, app):
    site.add_account("ao", "Ayşe Özdemir", "qa")
    site.measure("DROPS_B2003_1")
    site.measure("DROPS_B24011_1")
    actions.review(site.lab, site.seen("B24011"), site.signature("qa", "Çok iyi [100%]"))
    actions.review(site.lab, site.seen("B2003"), site.signature("ao"))
    site.edit('"94.0 %"', '"95.0 %"')
    site.work()
    visitor = Visitor(app, "viewer")

    def found(words):
        return re.findall(r"<b>(.*?)</b>\s*(.*)", visitor.get("/audit", query_string={"words": words}).text)

    assert found("QA b24011 reviewed") == found("çOK [100%]") == [("Batch reviewed", "DROPS B24011")]
    assert found("özdemir reviewed") == found("AYSE ozdemir b2003") == [("Batch reviewed", "DROPS B2003")]
    assert found("DROPS limits")[0][0] == "Settings change waiting"
    assert not found("qa B2003") and not found("şok") and not found("1_0%")
    for text in ("DROPS_B2003_1", "drops_b2003_1.2", "2003 drops"):
        assert re.findall(r'/batches/\d+">\w+ (\w+)', visitor.get(f"/batches?text={text}").text) == ["B2003"]


def test_a_long_entry_and_a_mail_can_be_opened(site, qa):
    site.measure("DROPS_B1_1", replicates=30)
    link = re.search(r'href="(/audit/\d+)">and 22 more', qa.get("/audit").text)[1]
    assert "DROPS_B1_1.29" in qa.read(link)
    link = re.search(r'href="(/mails/\d+)"', qa.get("/batches/1").text)[1]
    sent = words(site.mails[0].get_body(("html",)).get_content().partition("<body")[2].partition(">")[2])
    assert sent.partition("Audit trail head")[0] in qa.read(link)


def test_the_aas_list_goes_on_and_can_be_searched(site, qa):
    site.upload(*((f"DROPS_B{number}_1", 99) for number in range(100, 160)))
    qa.submit("/aas/results/1", "Reject it", decision="reject", reason="The wrong flask")
    first = qa.get("/aas").text
    assert "DROPS B110" in first and "DROPS B109 " not in first
    earlier = qa.read(re.search(r'href="(.*?)">Earlier', first)[1].replace("&amp;", "&"))
    assert re.search(r"DROPS B100 sample 1 imported \S+ 99.0 % .* rejected by The qa: The wrong flask", earlier)
    for text in ("drops rejected", "DROPS_B100_1"):
        assert re.findall(r"/aas/results/(\d+)", qa.get(f"/aas?words={text}").text) == ["1"]


def test_reports_lead_back_and_on(site, qa, calibration):
    site.pairs("A", 6)
    site.check()
    page = qa.get("/checks/1").text
    assert all(f'href="{link}"' in page for link in ("/checks", "/batches/6", f"/calibrations/{calibration.digest}"))
    assert f'href="/calibrations/{calibration.digest}"' in qa.get(f"/calibrations/{calibration.digest}/report").text


def test_trends_trace_each_point_and_show_each_change(site):
    for batch, percent in (("B1", 100), ("B2", 94.5), ("B3", 90), ("B4", 73)):
        site.measure(f"DROPS_{batch}_1", percent)
    site.edit('"94.0 %"', '"93.0 %"')
    site.measure("DROPS_B5_1")
    site.edit('["93.0 %", "106.0 %"]', '["23.5 mg/mL", "26.5 mg/mL"]')
    site.measure("DROPS_B6_1")
    page = console_of(site, "viewer").get("/trends").text
    points = re.findall(r'<a href="/batches/(\d)"><title>B(\d): .*?</title><path .*? d="M\d+ \d+(.*?)"/>(<text)?', page)
    assert [test for test, *_ in points] == [batch for _, batch, *_ in points] == list("612345")
    assert len({shape for _, _, shape, _ in points[1:5]}) == 4
    assert [batch for _, batch, _, value in points if value] == ["4"]
    assert "From B5 , the limits are 93.0–106.0 % of 25 mg/mL Fe; they were 94.0–106.0 %" in words(page)
    assert "From B6 , the limits are 23.5–26.5 mg/mL as Fe; they were 93.0–106.0 %" in words(page)
