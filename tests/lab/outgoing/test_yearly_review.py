import json
import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from qcdaemon.console.app import create_app
from qcdaemon.lab.batches import actions
from qcdaemon.lab.intake.controls import invalidate_run
from qcdaemon.lab.outgoing.yearly_review import period_of, yearly_review, yearly_review_page
from qcdaemon.records.controls import RunOutcome
from qcdaemon.store import audit, batch_lists
from tests.support.console import Visitor

ALWAYS = ("--from", "2020-01-01", "--to", "2200-01-01")


def figures(site, product="DROPS"):
    (found,) = site.records("yearly-review", product, *ALWAYS)
    return found


def text_of(site, *period):
    page = yearly_review_page(site.lab, "drops", site.now, *period)
    return " ".join(re.sub("<.*?>", "", page.partition("<body>")[2]).split())


def listed(site, option):
    return [line["batch"] for line in site.records("batches", option)]


def review(site, batch):
    actions.review(site.lab, site.seen(batch), site.signature())


def test_an_oos_stays_in_the_statistics_whatever_becomes_of_it(site, tmp_path):
    for batch, percent in (("A", 99), ("B", 101), ("STILL", 90), ("SETTLED", 91)):
        site.drop(f"DROPS_{batch}_1", percent)
    site.measure("SYRUP_OTHER_1", percent=80)
    values = [site.judgement(batch).result.value for batch in ("A", "B", "STILL", "SETTLED")]
    site.upload(("DROPS_SETTLED_1", 98))
    actions.settle(site.lab, site.seen("SETTLED"), "INV-7", site.signature(reason="<b>a wrong flask"))
    review(site, "STILL")  # its new revision repeats the result, which must not count twice

    found = figures(site)
    (statistics,) = found["statistics"]
    for given, expected in ((statistics, [*values, 98]), (statistics["present_only"], [*values[:3], 98])):
        mean, sd = np.mean(expected), np.std(expected, ddof=1)
        ppk = min(106 - mean, mean - 94) / (3 * sd)
        assert [given[key] for key in ("n", "mean", "sd", "ppk")] == pytest.approx([len(expected), mean, sd, ppk])
    assert statistics["by_reference"] == 1
    still, settled = found["ever_oos"]
    assert (still["outcome"]["verdict"], still["awaits_review"], len(still["oos"])) == ("OOS", False, 1)
    assert settled["outcome"] == {"verdict": "PASS", "result": "98.0", "unit": "%", "by_reference": True}
    assert listed(site, "--ever-oos") == ["STILL", "SETTLED", "OTHER"]

    assert "4 tests, 2 ever OOS" in site.command("yearly-review", "DROPS", *ALWAYS, "--out", tmp_path / "r.html").stdout
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    for words in ("2 OOS", "98.0 % †", "INV-7", "&lt;b&gt;a wrong flask", "Simulated data"):
        assert words in page
    assert page.rindex("Revision 1: OOS") < page.index("INV-7")


def test_results_keep_the_limits_and_unit_that_judged_them(site):
    site.measure("DROPS_A_1")
    site.edit('["94.0 %", "106.0 %"]', '["23.0 mg/mL", "27.0 mg/mL"]')
    site.measure("DROPS_B_1")
    signed = json.loads(audit.last_settings(site.lab.db))
    signed["product"][0]["replicates"] = 5
    with site.lab.db.transaction(site.now):
        audit.add_settings(site.lab.db, json.dumps(signed))
        site.lab.db.audit("settings changed", "settings", {"reason": "CC-12"}, "maria")

    found = figures(site)
    assert [(s["low"], s["unit"], s["n"], s["ppk"]) for s in found["statistics"]] == [
        (23, "mg/mL", 1, None),
        (94, "%", 1, None),
    ]
    text = text_of(site, None, site.now.date() + timedelta(2))
    assert "limits: 94.0 % to 106.0 % → 23.0 mg/mL to 27.0 mg/mL Not signed." in text
    assert "replicates: 3 → 5 By maria. Reason: CC-12" in text
    assert [change["is_added"] for change in figures(site, "SYRUP")["specification_changes"]] == [True]


def test_a_review_holds_until_the_verdict_or_result_changes(site):
    site.drop("DROPS_UNFINISHED_1", replicates=1)
    site.drop("DROPS_A_1")
    site.measure("DROPS_B_1")
    assert listed(site, "--awaits-review") == ["A", "B"]
    review(site, "A")
    review(site, "B")
    assert listed(site, "--awaits-review") == []

    before = site.batch("A")
    site.upload("DROPS_A_1,OVER,mg/L,5000")
    assert listed(site, "--awaits-review") == ["A"]
    site.close_doubts("A", "INV-1")
    assert (site.batch("A").verdict, site.batch("A").result) == (before.verdict, before.result)
    assert listed(site, "--awaits-review") == ["A"]
    review(site, "A")

    actions.invalidate(site.lab, site.seen("B"), [site.readings("B")[0].id], site.signature())
    assert listed(site, "--awaits-review") == ["B"]
    rates = figures(site)["invalidated"]
    assert [(rate["count"], rate["of"]) for rate in rates.values()] == [(1, 3), (1, 7), (0, 0)]


def test_a_withdrawn_oos_is_listed_and_counts_where_its_spectra_went(site):
    site.measure("DROPS_WRONG_1", percent=90)
    site.command(
        "reassign",
        *(r.file for r in site.readings("WRONG")),
        "--product",
        "DROPS",
        "--batch",
        "X7",
        "--reason",
        "a slip",
    )
    found = figures(site)
    assert {test["batch"]: test["outcome"]["verdict"] for test in found["ever_oos"]} == {
        "WRONG": "WITHDRAWN",
        "X7": "OOS",
    }
    assert found["statistics"][0]["n"] == 1


def test_controls_checks_and_calibrations_of_the_period(controlled):
    site = controlled
    site.control()
    site.wait(hours=1)
    site.simulator.gain = 1.05
    site.control()
    invalidate_run(site.lab, 2, site.signature(reason="an old vial"))
    site.check()
    last = site.now.date() + timedelta(2)
    found = yearly_review(site.lab, "DROPS", site.now, None, last)
    assert [found.controls[0].count(outcome) for outcome in RunOutcome] == [1, 1, 0]
    text = text_of(site, None, last)
    for words in ("1 failed control run", "an old vial", "INSUFFICIENT", "approved calibration iron"):
        assert words in text
    later = text_of(site, last, last)
    for words in ("No batch of DROPS was tested", "No control was run", "No check was made", "before the period"):
        assert words in later


def test_days_are_the_sites_own(site):
    year = site.now.year + 1
    site.simulator.clock = datetime(year, 12, 31, 23, 10, tzinfo=UTC)  # New Year has begun in Berlin
    site.measure("DROPS_A_1")
    assert not yearly_review(site.lab, "DROPS", site.now, None, date(year, 12, 31)).tests
    found = yearly_review(site.lab, "DROPS", site.now)
    assert (found.period.first, found.period.last, len(found.tests)) == (date(year, 1, 2), date(year + 1, 1, 1), 1)


@pytest.mark.parametrize(
    ("last", "first"), [("2026-12-31", "2026-01-01"), ("2028-02-29", "2027-03-01"), ("2028-02-28", "2027-03-01")]
)
def test_twelve_months(last, first):
    assert period_of(None, date.fromisoformat(last), UTC).first == date.fromisoformat(first)


def test_mistakes_are_explained(bare_site):
    for arguments, words in (
        (["TABLETS"], "The settings name: DROPS, SYRUP"),
        (["DROPS", "--from", "2026-02-01", "--to", "2026-01-01"], "earlier date first"),
        (["DROPS", "--to", "9999-12-31"], "Check its year"),
    ):
        assert words in bare_site.command("yearly-review", *arguments, code=1).stderr


def test_more_tests_take_no_more_queries(site):
    def queries():
        made = []
        site.lab.db.connection.set_trace_callback(made.append)
        yearly_review_page(site.lab, "DROPS", site.now)
        return len(made)

    site.measure("DROPS_A_1", percent=90)
    few = queries()
    site.drop("DROPS_B_1", percent=90)
    site.measure("DROPS_C_1")
    assert queries() == few


def test_the_console_and_the_exports(site, tmp_path):
    site.drop("DROPS_FAILS_1", percent=90)
    site.measure("DROPS_PASSES_1")
    review(site, "FAILS")
    assert not batch_lists.lines(site.lab.db, batch_lists.Search(ever_oos=True, awaits_review=True))
    site.edit("", "[console]\n")
    site.add_accounts()
    visitor = Visitor(create_app(site.lab.settings), "viewer")
    for name, shown, hidden in (("ever_oos", "FAILS", "PASSES"), ("awaits_review", "PASSES", "FAILS")):
        page = visitor.get(f"/batches?{name}=1").text
        assert f"/batches.csv?{name}=1" in page
        site.command("export", tmp_path / f"{name}.csv", f"--{name.replace('_', '-')}")
        for text in (page, visitor.get(f"/batches.csv?{name}=1").text, (tmp_path / f"{name}.csv").read_text("utf-8")):
            assert shown in text
            assert hidden not in text
    assert 'action="/trends/yearly-review"' in visitor.get("/trends").text
    assert "1 OOS" in visitor.get("/trends/yearly-review?product=DROPS&from=2020-01-01&to=2200-01-01").text
    assert visitor.get("/trends/yearly-review?from=yesterday").status_code == 400
    assert visitor.get("/trends/yearly-review?product=TABLETS").status_code == 404


def test_records_of_the_last_release(released_site):
    lines = [line for line in released_site.lines() if line.product == "DROPS"]
    found = yearly_review(released_site.lab, "DROPS", released_site.now, date(2000, 1, 1), date(2200, 1, 1))
    assert [(test.batch, test.verdict) for test in found.tests] == [(line.batch, line.verdict) for line in lines]
    assert "Ppk" in text_of(released_site, date(2000, 1, 1), date(2200, 1, 1))


def test_a_new_doubt_needs_a_new_review(site):
    site.measure("DROPS_A_1", percent=94.6)
    site.command("review", "DROPS", "A", "--reason", "checked")
    assert site.batch("A").verdict == "CONFIRM" and listed(site, "--awaits-review") == []
    site.upload("DROPS_A_1,<LOD,mg/L,5000")
    assert site.batch("A").verdict == "CONFIRM" and listed(site, "--awaits-review") == ["A"]
