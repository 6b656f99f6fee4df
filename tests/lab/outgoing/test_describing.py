import csv
from datetime import datetime

import openpyxl

from qcdaemon.lab.audit.verifying import verify
from qcdaemon.lab.batches.actions import review, settle
from tests.support.lims import Lims

WITH_METHOD = "sample_id,value,unit,dilution,method"


def exported(site):
    site.command("export", site.folder / "all.csv")
    return list(csv.DictReader((site.folder / "all.csv").read_text("utf-8-sig").splitlines()))


def test_the_lims_and_the_exports_say_what_the_report_says(controlled):
    site = controlled
    lims = Lims(site)
    site.control()
    site.measure("DROPS_B1_1", operator="=Ann")
    (result,) = lims.results
    assert f"{result['result']} ± {result['uncertainty']} %" in site.report("B1").read_text("utf-8")
    expected = {"lower_limit": "94.0", "upper_limit": "106.0", "method": "FTIR", "analyst": ["=Ann"], "doubts": []}
    expected |= {"instrument": ["vertex70"], "calibration": "iron", "control": ["run 1 (lot L1)"], "simulated": True}
    assert {key: result[key] for key in expected} == expected
    (row,) = exported(site)
    assert row["analyst"] == "'=Ann" and (site.folder / "all.csv").read_bytes() == lims.taken[0][1]

    site.command("export", site.folder / "all.xlsx")
    headings, cells = openpyxl.load_workbook(site.folder / "all.xlsx").active.rows
    cell = {heading.value: own for heading, own in zip(headings, cells, strict=True)}
    assert cell["measured"].value == datetime.fromisoformat(result["measured"]).replace(tzinfo=None)
    assert (cell["analyst"].value, cell["analyst"].data_type) == ("=Ann", "s")
    assert (cell["lower_limit"].value, cell["lower_limit"].number_format) == (94, "0.0")


def test_a_test_has_its_number_within_its_batch_everywhere(site):
    lims = Lims(site)
    site.measure("DROPS_A1_1")
    site.measure("DROPS_B1_1")
    site.wait(days=8)
    site.measure("DROPS_B1_1")
    site.upload("DROPS_B1_1,OVER,mg/L,5000")
    assert [(line["test"], line["id"]) for line in site.records("batches")] == [(1, 1), (1, 2), (2, 3)]
    assert [row["test"] for row in exported(site)] == ["2", "1", "1"]
    assert max(doubt["test"] for doubt in site.records("doubt", "list")) == 2
    assert lims.results[-1]["test"] == 2 and lims.results[-1]["doubts"]
    assert "DROPS_B1_test2_rev1.html" in [
        part.get_filename() for mail in site.mails for part in mail.iter_attachments()
    ]


def test_a_review_is_carried_only_until_the_outcome_changes(site):
    lims = Lims(site)
    site.measure("DROPS_B1_1")
    review(site.lab, site.seen("B1"), site.signature())
    site.upload(("DROPS_B1_1", 90))
    reviews = [(result["verdict"], bool(result["reviewed_by"])) for result in lims.results]
    assert reviews == [("PASS", False), ("PASS", True), ("OOS", False)]


def test_a_named_method_takes_the_place_of_aas(site):
    site.measure("DROPS_B1_1", percent=90)
    site.measure("DROPS_B2_1")
    site.measure("DROPS_B3_1")
    rows = ("DROPS_B1_1,24.8,mg/mL,1,titration", "DROPS_B2_1,22.5,mg/mL,1,titration", "DROPS_B3_1,22.5,mg/mL,1,")
    site.upload(*rows, header=WITH_METHOD)
    settle(site.lab, site.seen("B1"), "INV-1", site.signature())
    site.work()
    for text in (site.report("B1").read_text("utf-8"), site.mails[-1].get_body(("plain",)).get_content()):
        assert "99.2 % by titration" in text and "Titration result 1" in text and "AAS" not in text
    assert site.judgement("B2").reasons == ("Titration found 90.0 %, outside the limits of 94.0–106.0 %.",)
    assert site.judgement("B3").reasons == ("AAS found 90.0 %, outside the limits of 94.0–106.0 %.",)
    methods = {row["batch"]: (row["method"], row["settled"]) for row in exported(site)}
    assert methods == {"B1": ("titration", "true"), "B2": ("titration", "false"), "B3": ("AAS", "false")}
    assert not verify(site.lab).faults


def test_a_method_that_names_another_element_is_not_taken_for_iron(site):
    upload = site.upload("DROPS_B1_1,5,mg/L,5000,Zn flame", "DROPS_B2_1,5,mg/L,5000,ICP-OES", header=WITH_METHOD)
    assert [row.fate for row in upload.rows] == ["refused", "accepted"]
