from datetime import date, timedelta

import pytest

from qcdaemon.formats.layouts import Layout
from qcdaemon.records.batches import Verdict
from qcdaemon.records.errors import Refusal
from qcdaemon.store import references
from tests.support.workbooks import workbook

CURVE = "sample_id,standard,absorbance,unit,dilution"
STANDARDS = ["blank,0,0.002,mg/L,", "S1,2,0.102,mg/L,", "S2,4,0.202,mg/L,", "S3,8,0.402,mg/L,"]


def fates(upload):
    return [row.fate.value for row in upload.rows]


def states(site):
    return [reference.state for reference in references.every(site.lab.db)]


@pytest.mark.parametrize(
    ("file", "rows", "iron"),
    [
        ("agilent_flame_OVER.prn", 8, 0),
        ("agilent_flame_OVER.xlsx", 8, 0),
        ("agilent_flame_OVER_utf16.csv", 8, 0),
        ("perkinelmer_pinaacle900h.csv", 108, 26),
        ("varian_vistapro_icp.csv", 287, 72),
    ],
)
def test_every_row_of_real_exports_is_accounted_for(site, data, file, rows, iron):
    (found,) = site.records("reference", "add", data / "aas" / file)
    assert (found["accepted"], found["skipped"], found["refused"]) == (0, rows - iron, iron)  # none is of our products
    assert all(row["note"] for row in found["rows"])


def test_an_export_with_no_dilution_takes_the_products(site):
    export = ("DROPS_B1_1,Fe 248.33,5.05,mg/L", "DROPS_B1_1,Zn 213.86,1,mg/L", "Calib Blank 1,Fe 248.33,0,mg/L")
    header = "Sample ID,Analyte Name,Reported Conc (Calib),Units (Samp)"
    assert "aas_dilution" in site.upload(*export, header=header).rows[0].note
    site.edit("dilution = 2 ", "aas_dilution = 5000\ndilution = 2 ")
    upload = site.upload(*export, header=header)
    assert fates(upload) == ["accepted", "skipped", "skipped"] and upload.rows[0].note.startswith("101.0 %")


def test_a_layout_in_the_settings(site):
    site.edit(
        "",
        '[[checks.layout]]\nname = "ours"\nunit = "ppm"\ncolumns = {sample_id = "Probe", value = "Fe", dilution = 3}',
    )
    assert site.upload("DROPS_B1_1;4,95;5000", header="Probe;Fe;").rows[0].note.startswith("99.0 %")
    with pytest.raises(ValueError, match="valeu"):
        Layout(name="x", columns={"sample_id": "a", "valeu": "b"})


def test_excel_with_product_batch_and_date(site, tmp_path):
    rows = [
        ["AAS"],
        ["Product", "Batch", "Value", "Unit", "Dilution", "Date"],
        ["syrup", 1001, 4.0175, "µg/mL", 2000, "5.1.2026"],
    ]
    (path := tmp_path / "a.xlsx").write_bytes(workbook(rows))
    assert site.records("reference", "add", path)[0]["rows"][0]["note"].startswith("4.00 g/100 mL")
    (stored,) = references.every(site.lab.db)
    assert (stored.name, stored.day) == ("SYRUP 1001", date(2026, 1, 5))


def test_refusals_are_mailed_with_line_and_reason_and_the_file_is_kept(site):
    bad = [
        "DROPS_B2_1,<LOD,mg/L,5000",
        "DROPS_B3_1,5,mg/kg,5000",
        "DROPS_B4_1,-1,mg/L,5000",
        "DROPS_B5_1,5,1,mg/L,5000",
    ]
    upload = site.upload(("DROPS_B1_1", 100), "Blank,0,mg/L,1", *bad, "PILLS_B1_1,5,mg/L,1")
    assert upload.counts == {"accepted": 1, "skipped": 1, "refused": 5, "held": 0}
    text = site.mails[0].get_body(("plain",)).get_content()
    assert '4 | DROPS_B2_1 | Refused. Value: "<LOD" is not a number' in text and "does not convert" in text
    assert b"<LOD" in site.lab.db.content(upload.sha256)


def test_a_dry_run_and_a_second_upload_change_nothing(site):
    site.measure("DROPS_B1_1")
    head = site.lab.db.head()
    assert fates(site.upload(("DROPS_B1_1", 90), "bad,1,,", dry_run=True)) == ["accepted", "refused"]
    assert site.lab.db.head() == head
    site.upload(("DROPS_B1_1", 100), "bad,1,,")
    head = site.lab.db.head()
    assert fates(site.upload(("DROPS_B1_1", 100), "bad,1,,")) == ["skipped", "refused"]
    assert site.lab.db.head() == head


def test_a_correction_needs_a_reason_and_the_old_file_does_not_undo_it(site):
    site.upload(("DROPS_B1_1", 97))
    assert "give a reason" in site.upload(("DROPS_B1_1", 99)).rows[0].note
    site.upload(("DROPS_B1_1", 99), correction="typed wrongly")
    site.upload(("DROPS_B1_1", 97))
    assert states(site) == ["superseded", "accepted"]


def test_a_result_outside_the_limits_revises_a_passed_batch_and_a_correction_does_not_clear_it(site, mail_server):
    site.edit("", mail_server.settings())
    site.measure("DROPS_B1_1")
    site.upload(("DROPS_B1_1", 91))
    assert (
        mail_server.subjects[1] == "OOS: DROPS B1, 91.0 % (revision 2)"
        and "qa@example.org" in mail_server.received[1][0]
    )
    site.upload(("DROPS_B1_1", 100), correction="wrong flask")
    assert site.batch("B1").verdict is Verdict.OOS


def test_a_second_result_outside_the_limits_is_held_and_not_merely_refused(site):
    site.measure("DROPS_B1_1")
    site.upload(("DROPS_B1_1", 100))
    assert fates(site.upload(("DROPS_B1_1", 90))) == ["held"] and site.batch("B1").verdict is Verdict.CONFIRM


def test_a_result_before_its_spectra_counts_when_they_come(site):
    assert "no spectra have this id" in site.upload(("DROPS_B1_1", 90)).rows[0].note
    site.wait(days=3)
    site.measure("DROPS_B1_1")
    assert (site.batch("B1").verdict, site.batch("B1").revision) == (Verdict.OOS, 1)


def test_a_result_belongs_to_the_test_of_its_time(site):
    site.measure("DROPS_B1_1")
    site.upload(("DROPS_B1_1", 100))
    site.wait(days=60)
    site.measure("DROPS_B1_1")
    site.upload(f"DROPS_B1_1,4.5,mg/L,5000,{site.now.date()}", header="sample_id,value,unit,dilution,date")
    assert [line.verdict for line in site.lines("B1")] == [Verdict.CONFIRM, Verdict.OOS]


@pytest.mark.parametrize("row", ["DROPS_B1_1,5,mg/mL,5000", "DROPS_B1_1,5,mg/L,2500", "DROPS_B1_1,24.9,mg/L,5000"])
def test_a_slip_of_unit_dilution_or_basis_is_held_for_a_person(site, row):
    site.measure("DROPS_B1_1")
    assert fates(site.upload(row)) == ["held"] and site.batch("B1").verdict is Verdict.CONFIRM
    assert site.records("status")[0]["held_references"] == [1]
    site.command("reference", "decide", 1, "accept", "--reason", "it is real")
    assert site.batch("B1").verdict is Verdict.OOS
    assert "is accepted" in site.command("reference", "decide", 1, "accept", "--reason", "again", code=1).stderr


def test_absorbances_are_read_off_their_standards_and_the_line_is_drawn(site):
    upload = site.upload(*STANDARDS, "DROPS_B1_1,,0.252,,5000", "DROPS_B2_1,,0.5,,5000", header=CURVE)
    assert (
        fates(upload) == ["skipped"] * 4 + ["accepted", "refused"]
        and "outside the standards' range" in upload.rows[5].note
    )
    assert (upload.curve.slope, upload.curve.intercept, upload.rows[4].assay.value) == pytest.approx((0.05, 0.002, 5))
    assert 'aria-label="Standard curve"' in next(site.mails[0].iter_attachments()).get_content()


def test_a_poor_line_gives_no_result(site):
    upload = site.upload(*STANDARDS, "S4,12,0.43,mg/L,", "DROPS_B1_1,,0.252,,5000", header=CURVE)
    assert "R² ≥ 0.99" in upload.rows[-1].note and not states(site)


def test_the_watched_folder(site):
    folder = site.folder / "references"
    (folder / "week1.csv").write_text("sample_id;value;unit;dilution\nDROPS_B1_1;5,01;mg/L;5000\n")
    (folder / "scan.pdf").write_bytes(b"%PDF-1.7\n\x00\x81")
    (folder / "~$week1.xlsx").write_bytes(b"lock")
    for _ in range(2):
        site.command("run", "--once")
    assert states(site) == ["accepted"] and [s for s in site.subjects if "AAS" in s] == ["REFUSED: AAS file scan.pdf"]


def test_a_correction_replaces_only_one_earlier_result_and_only_if_it_is_accepted(site):
    site.upload(("DROPS_B1_1", 90), ("DROPS_B1_1", 102), correction="routine")
    assert "several results (1, 2)" in site.upload(("DROPS_B1_1", 101), correction="which?").rows[0].note
    site.upload(("DROPS_B2_1", 90))
    site.upload(("DROPS_B2_1", 1000), correction="a slip")
    assert states(site) == ["accepted", "accepted", "accepted", "held"]
    assert site.subjects[0] == "OUTSIDE THE LIMITS: AAS file aas.csv"  # though there are no spectra


@pytest.mark.parametrize(
    ("column", "cell", "fate"),
    [
        ("type", "release", "accepted"),
        ("element", "Total iron", "accepted"),
        ("element", "metal", "held"),
        ("date", "01/02/2027", "held"),
    ],
)
def test_a_low_result_is_not_lost_to_an_odd_cell(site, column, cell, fate):
    assert fates(site.upload(f"DROPS_B1_1,4.5,mg/L,5000,{cell}", header=f"sample_id,value,unit,dilution,{column}")) == [
        fate
    ]


def test_an_open_quote_or_a_decimal_comma_hides_nothing(site):
    header = "sample_id,unit,dilution,value,comment"
    with pytest.raises(Refusal, match="quotation mark left open"):
        site.upload('DROPS_B1_1,mg/L,5000,5,"new lamp', "DROPS_B2_1,mg/L,5000,4.5,", header=header)
    assert fates(site.upload("DROPS_B1_1,mg/L,5000,5,45,", header=header)) == ["refused"]


def test_a_late_upload_reaches_the_test_before_its_date(site):
    site.measure("DROPS_B1_1")
    day = (site.now + timedelta(days=3)).date()
    site.wait(days=9)
    site.measure("DROPS_B1_1")
    site.upload(f"DROPS_B1_1,4.5,mg/L,5000,{day}", header="sample_id,value,unit,dilution,date")
    assert [line.verdict for line in site.lines("B1")] == [Verdict.OOS, Verdict.CONFIRM]
