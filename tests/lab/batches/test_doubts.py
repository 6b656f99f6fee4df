"""Nothing that counts against a batch can vanish."""

import zipfile
from dataclasses import replace
from datetime import timedelta

import pytest

from qcdaemon.console.app import create_app
from qcdaemon.demo.story import write_spectra
from tests.support.console import Visitor

REASON = ("--reason", "for a test")
DATED = "sample_id,value,unit,dilution,date"


def state(site, batch="B104"):
    return site.batch(batch).verdict, sorted({doubt.ground.cause for doubt in site.doubts(batch)})


def text_of(mail):
    return mail.get_body(("plain",)).get_content()


@pytest.mark.parametrize("spectra_first", [True, False])
@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("sample_id,value,unit,dilution", ["DROPS_B104_1,<LOD,mg/L,5000"]),
        ("sample_id,value,unit,dilution", ["DROPS_B104_1,OVER,mg/L,5000"]),
        ("sample_id,value,unit,dilution", ["DROPS_B104_1,4.25,mg/L,"]),
        ("sample_id,value,unit,dilution", ["DROPS_B104,4.25,mg/L,5000"]),
        ("sample_id,value,unit,dilution", ["DORPS-b104 again,4.25,mg/L,5000"]),
        ("product,batch,value,unit,dilution", ["DROPS,B104,n.d.,mg/L,5000"]),
        ("sample_id,value,unit,dilution,type", ["DROPS_B104_1,4.25,mg/L,5000,QC"]),
        (
            "sample_id,standard,absorbance,unit,dilution",
            ["S1,4.5,0.227,mg/L,", "S2,6,0.302,mg/L,", "S3,8,0.402,mg/L,", "DROPS_B104_1,,0.2,,5000"],
        ),
    ],
)
def test_an_aas_row_that_is_not_accepted_is_a_doubt_on_its_batch_alone(site, header, rows, spectra_first):
    if not spectra_first:
        site.upload(*rows, header=header)
    for name in ("DROPS_B104_1", "DROPS_B1041_1", "DROPS_B10_1"):
        site.measure(name)
    site.upload(*rows, header=header)
    assert state(site) == ("CONFIRM", ["aas_row"]) and len(site.doubts()) == 1
    site.close_doubts(investigation="INV-1")
    site.upload(*rows, header=header)
    assert state(site) == ("PASS", [])


def test_another_element_a_duplicate_or_another_products_row_is_no_doubt(site):
    site.measure("DROPS_B104_1")
    header = "sample_id,value,unit,dilution,element"
    for _ in range(2):
        site.upload(
            "DROPS_B104_1,5,mg/L,5000,Fe", "DROPS_B104_1,1,mg/L,5000,Zn", "SYRUP_B104_1,OVER,mg/L,1,Fe", header=header
        )
    assert state(site) == ("PASS", [])


@pytest.mark.parametrize(("value", "verdict"), [("5.01", "PASS"), ("4.99", "CONFIRM")])
def test_that_doubt_closes_itself_only_if_the_same_reading_is_accepted(site, value, verdict):
    site.measure("DROPS_B104_1")
    site.upload("DROPS_B104,5.01,mg/L,5000")
    site.upload(f"DROPS_B104_1,{value},mg/L,5000")
    assert site.batch("B104").verdict == verdict


def test_an_aas_file_that_cannot_be_read_is_a_doubt_until_it_is_fixed(site):
    site.measure("DROPS_B104_1")
    (path := site.folder / "references" / "week.csv").write_text("Probe;Wert\nDROPS_B104_1;5,01\n")
    site.work()
    assert state(site) == ("CONFIRM", ["aas_row"])
    path.write_text("sample_id,value,unit,dilution\nDROPS_B104_1,5.01,mg/L,5000\n")
    site.work()
    assert state(site) == ("PASS", [])


@pytest.mark.parametrize("spectra_first", [True, False])
@pytest.mark.parametrize("how", ["replaced", "rejected"])
def test_a_failing_result_that_is_set_aside_needs_an_investigation_and_stays_in_the_history(site, spectra_first, how):
    if spectra_first:
        site.measure("DROPS_B104_1")
    site.upload(("DROPS_B104_1", 88))
    if how == "replaced":
        site.upload(("DROPS_B104_1", 100), correction="x")
    else:
        site.command("reference", "decide", 1, "reject", *REASON)
    site.measure("DROPS_B104_1", replicates=0 if spectra_first else 3)
    assert state(site) == ("OOS" if spectra_first else "CONFIRM", ["failing_result"])
    assert site.records("rejudge", "DROPS", "B104", *REASON)[0]["verdict"] == "CONFIRM"
    assert "investigation" in site.command("doubt", "close", 1, *REASON, code=1).stderr
    site.command("doubt", "close", 1, "--investigation", "INV-7", "--reason", "the wrong flask")
    assert site.subjects[-1].startswith("PASS")
    for told in (site.report("B104").read_text("utf-8"), text_of(site.mails[-1])):
        assert all(words in told for words in ("88.0 % (outside the limits)", how, "INV-7", "the wrong flask"))
        assert ("OOS at 88.0" in told) == spectra_first


def test_a_result_never_moves_to_another_test(site):
    site.measure("DROPS_B104_1")
    site.wait(days=30)
    late = site.spectra("DROPS_B104_1", percent=90)
    site.wait(hours=1)
    site.upload(("DROPS_B104_1", 100))
    write_spectra(site.inbox, late)
    site.work()
    refusal = site.command("settle", "DROPS", "B104", "--test", 2, "--investigation", "INV-1", *REASON, code=1)
    assert "no accepted AAS result" in refusal.stderr


def test_a_results_date_is_in_the_sites_time_zone(site):
    site.edit("Europe/Berlin", "America/Los_Angeles")
    site.measure("DROPS_B104_1")
    site.wait(days=30)
    site.simulator.clock = site.now.astimezone(site.lab.settings.site.zone).replace(hour=17)
    site.measure("DROPS_B104_1")
    site.upload(f"DROPS_B104_1,4.4,mg/L,5000,{site.now.date()}", header=DATED)
    assert site.lines("B104")[1].verdict == "OOS"


@pytest.mark.parametrize("days", [-30, 8])
@pytest.mark.parametrize(
    ("percent", "replicates", "verdict"), [(90, 3, "OOS"), (94.6, 3, "CONFIRM"), (85, 2, "INCOMPLETE")]
)
def test_a_test_that_is_not_closed_stays_open_whatever_the_clock_says(site, days, percent, replicates, verdict):
    site.measure("DROPS_B104_1", percent, replicates)
    site.wait(days=days)
    site.measure("DROPS_B104_2")
    assert site.batch("B104").verdict == verdict


def test_an_invalidated_oos_is_measured_again_in_the_same_test_and_qa_hears_the_outcome(mailing, mail_server):
    site = mailing
    site.measure("DROPS_B104_1", percent=90)
    site.command("invalidate", "DROPS", "B104", "--sample", 1, "--investigation", "INV-1", "--reason", "diluted twice")
    site.wait(days=8)
    site.measure("DROPS_B104_2")
    to, mail = mail_server.received[-1]
    assert site.batch("B104").verdict == "PASS" and "qa@example.org" in to
    assert "Revision 1: OOS" in text_of(mail) and "diluted twice" in mail.get_body(("html",)).get_content()


@pytest.mark.parametrize("percents", [(100, 90), (90, 100)])
def test_a_test_cannot_pass_while_another_is_open_and_they_do_not_keep_each_other_open(site, percents):
    for percent in percents:
        site.drop("DROPS_B104_1", percent)
        site.wait(days=30)
    site.work()
    assert sorted(line.verdict for line in site.lines()) == ["CONFIRM", "OOS"]
    assert not any(subject.startswith("PASS") for subject in site.subjects)
    bad = percents.index(90)
    site.upload(f"DROPS_B104_1,5,mg/L,5000,{site.lines()[bad].opened.date() + timedelta(1)}", header=DATED)
    site.command("settle", "DROPS", "B104", "--test", bad + 1, "--investigation", "INV-1", *REASON)
    assert [line.verdict for line in site.lines()] == ["PASS", "PASS"]


def test_a_stability_study_is_quiet(site):
    for _ in range(9):
        site.measure("DROPS_B104_1", replicates=1)
        site.wait(days=30 if site.lines()[-1].verdict == "PASS" else 0)
    assert [subject[:4] for subject in site.subjects] == ["PASS"] * 3 and not site.records("doubt", "list", "--all")


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("B24017R", "CONFIRM"),
        ("b24017_retest", "CONFIRM"),
        ("B24017_", "CONFIRM"),
        ("B24\u200b017", "CONFIRM"),
        ("B24017\u200b", "CONFIRM"),
        ("B24018", "PASS"),
        ("B240171", "PASS"),
        ("B2401", "PASS"),
    ],
)
def test_an_oos_under_nearly_the_same_id(site, name, verdict, together):
    site.drop(f"DROPS_{name}_1")
    if not together:
        site.work()
    site.measure("DROPS_B24017_1", percent=90)
    assert site.batch(name).verdict == verdict
    assert any(subject.startswith("PASS") for subject in site.subjects) == (verdict == "PASS" or not together)


def test_a_failing_result_under_nearly_the_same_id(site):
    site.measure("DROPS_B104_1")
    site.upload(("DROPS_B104R_1", 88))
    assert state(site) == ("CONFIRM", ["similar_id"])


def test_after_the_first_scan_a_spectrum_from_before_since_is_held_and_its_time_stays_in_doubt(site):
    def in_2001(spectra):
        return [
            replace(s, acquired=s.acquired.replace(year=2001, day=1), background=s.acquired.replace(year=2001, day=1))
            for s in spectra
        ]

    write_spectra(site.inbox, in_2001(site.spectra("DROPS_OLD_1")))
    site.work()
    (site.inbox / "archive").mkdir()
    for path in list(site.inbox.glob("*.?")):
        path.rename(site.inbox / "archive" / path.name)
    write_spectra(site.inbox, in_2001(site.spectra("DROPS_B104_1", percent=85)))
    write_spectra(site.inbox, in_2001(site.spectra("DROPS_B105_1")))
    site.measure("DROPS_B104_2")
    assert state(site) == ("CONFIRM", ["held_file"]) and len(site.held) == 6
    site.command("reassign", *list(site.held)[3:], "--product", "DROPS", "--batch", "B105", *REASON)
    assert state(site, "B105") == ("CONFIRM", ["time"])


def test_a_time_far_ahead_of_its_arrival_is_a_doubt(site):
    spectra = site.spectra("DROPS_B104_1")
    site.wait(hours=-3)
    write_spectra(site.inbox, spectra)
    site.work()
    assert state(site) == ("CONFIRM", ["time"])


@pytest.mark.parametrize(("percent", "expected"), [(85, ("CONFIRM", ["estimate_elsewhere"])), (100, ("PASS", []))])
@pytest.mark.parametrize("trial_first", [True, False])
def test_an_ignored_trial_is_kept_and_counts_if_it_fails(site, percent, expected, trial_first):
    site.work()
    if not trial_first:
        site.measure("DROPS_B104_1")
    site.measure("test_DROPS_B104_1", percent)
    site.measure("DROPS_B104_1", replicates=3 if trial_first else 0)
    assert state(site) == expected and site.lab.db.value("SELECT count(*) FROM file") == 6 and not site.held


def test_a_kept_file_is_scored_once_it_is_no_longer_ignored(site):
    site.edit('"test*"', '"*B104*"')
    site.work()
    site.measure("DROPS_B104_1")
    site.edit('"*B104*"', '"test*"')
    site.work()
    assert state(site) == ("PASS", [])


def test_ignoring_a_held_file_does_not_remove_what_it_shows(site):
    site.measure("trial B104", percent=85)
    site.measure("DROPS_B104_1")
    site.edit('"test*"', '"trial*"')
    site.work()
    assert state(site) == ("CONFIRM", ["estimate_elsewhere"]) and not site.held


@pytest.mark.parametrize("days", [0, 8])
def test_failing_spectra_that_are_reassigned_away_still_count(site, days):
    site.measure("DROPS_B104_1", percent=85, replicates=2)
    site.add_accounts()
    site.signed("analyst", "reassign", "DROPS_B104_1.0", "DROPS_B104_1.1", "--product", "DROPS", "--batch", "TRIAL")
    site.wait(days=days)
    site.measure("DROPS_B104_1")
    assert site.lines("B104")[-1].verdict == "CONFIRM"


def test_an_unfinished_failing_set_becomes_a_doubt_that_invalidating_it_covers(site):
    site.measure("DROPS_B104_1", percent=85, replicates=2)
    assert not site.doubts()
    site.wait(days=8)
    site.work()
    site.measure("DROPS_B104_2")
    assert state(site) == ("INCOMPLETE", ["unused_estimate"])
    site.command("invalidate", "DROPS", "B104", "--sample", 1, "--investigation", "INV-1", *REASON)
    assert state(site) == ("PASS", [])


@pytest.mark.parametrize(("percent", "verdict"), [(85, "CONFIRM"), (50, "CONFIRM"), (100, "PASS")])
def test_spectra_that_are_flagged_for_an_old_background_count_if_they_fail(site, percent, verdict):
    site.measure("DROPS_B104_1", percent, background=site.now - timedelta(days=1))
    site.measure("DROPS_B104_1")
    assert site.batch("B104").verdict == verdict


def test_one_dirty_crystal_is_no_doubt(site):
    site.measure("DROPS_B104_1", replicates=1, solution=replace(site.simulator.lot("DROPS"), grease=0.1))
    site.measure("DROPS_B104_1")
    assert state(site) == ("PASS", [])


def test_files_that_were_renamed_before_the_service_saw_them(site):
    site.drop("DROPS_B103_1")
    site.drop("DROPS_B105_1", percent=85)
    site.rename("DROPS_B103_1", "DROPS_B104_1")
    site.rename("DROPS_B105_1", "DROPS_TRIAL_1")
    site.measure("DROPS_B103_1")
    site.measure("DROPS_B105_1")
    site.measure("DROPS_B106_1", sample_name="Iron drops")
    assert state(site) == ("CONFIRM", ["renamed"]) and state(site, "B105") == ("CONFIRM", ["estimate_elsewhere"])
    assert state(site, "B103") == state(site, "B106") == ("PASS", [])


def test_a_batchs_files_are_no_control(controlled):
    controlled.drop("DROPS_B103_1")
    controlled.rename("DROPS_B103_1", "CONTROL_L1_1")
    controlled.measure("DROPS_B104_1")
    assert controlled.batch("B104").verdict == "INCOMPLETE" and len(controlled.held) == 3


@pytest.mark.parametrize(("other", "expected"), [(103.6, ("CONFIRM", ["preparations"])), (99, ("PASS", []))])
def test_two_preparations_that_differ(site, other, expected):
    site.drop("DROPS_B104_1", percent=96.2)
    site.measure("DROPS_B104_2", percent=other)
    assert state(site) == expected


def test_other_spectra_with_the_same_time_are_held_and_not_taken_for_copies(site):
    first, *others = site.spectra("DROPS_B104_1")
    write_spectra(site.inbox, [first, *(replace(spectrum, acquired=first.acquired) for spectrum in others)])
    site.work()
    assert len(site.held) == 2 and all("same instrument and time" in cause for cause in site.held.values())


@pytest.mark.parametrize("held", [True, False])
def test_a_correction_replaces_its_result_though_it_names_no_sample_or_was_held(site, held):
    site.measure("DROPS_B104_1")
    site.upload(("DROPS_B104_1", 99))
    value = 2.5 if held else 5
    site.upload(
        f"DROPS,B104,{value},mg/L,5000", header="product,batch,value,unit,dilution", correction="a typing error"
    )
    if held:
        site.command("reference", "decide", 2, "accept", *REASON)
    assert [result["state"] for result in site.records("reference", "list")] == ["superseded", "accepted"]


def test_an_analyst_cannot_withdraw_a_former_oos(site):
    site.measure("DROPS_B104_1", percent=92)
    site.upload(("DROPS_B104_1", 99))
    site.command("settle", "DROPS", "B104", "--investigation", "INV-1", *REASON)
    site.add_accounts()
    names = [reading.file for reading in site.readings("B104")]
    assert "role qa" in site.signed("analyst", "reassign", *names, "--product", "DROPS", "--batch", "X", code=1).stderr


def test_an_analyst_can_reassign_held_files_that_were_renamed_to_the_right_batch(site):
    site.measure("DROPS_B103_1")
    site.rename("DROPS_B103_1", "DROPS_B104_1")
    site.work()
    site.add_accounts()
    site.signed("analyst", "reassign", *site.held, "--product", "DROPS", "--batch", "B104")
    assert [line.verdict for line in site.lines()] == ["WITHDRAWN", "PASS"]


def test_whoever_got_the_pass_hears_at_once_that_it_is_lost(mailing, mail_server):
    mailing.measure("DROPS_B104_1")
    mailing.edit('\nreports_to = ["manager@', '\nreports_to = ["head@')
    mailing.measure("DROPS_B104_2", percent=85, replicates=2)
    to, mail = mail_server.received[-1]
    assert mail["Subject"].startswith("INCOMPLETE") and {"manager@example.org", "head@example.org"} <= set(to)
    mail_server.refused_addresses.add("manager@example.org")
    mailing.measure("DROPS_B104_2", percent=85, replicates=1)
    assert mail_server.subjects[-1].startswith("OOS") and not mailing.records("status")[0]["unsent_mail"]


def test_a_signature_behind_an_incomplete_test_reaches_a_revision(site):
    site.measure("DROPS_B104_1", percent=90)
    site.command("invalidate", "DROPS", "B104", "--sample", 1, "--investigation", "INV-1", *REASON)
    site.command("acknowledge", site.records("alerts")[0]["alert"], "--reason", "seen at last")
    site.work()
    assert "seen at last" in site.report("B104").read_text("utf-8")


def test_a_revision_is_the_same_document_in_its_file_its_mail_the_console_and_the_bundle(site, tmp_path):
    site.measure("DROPS_B104_1")
    saved = site.report("B104").read_bytes()
    site.edit('name = "QC laboratory"', 'name = "Another name"')
    site.edit("", "[console]\n")
    site.add_accounts()
    site.command("export", tmp_path / "b.zip", "--product", "DROPS", "--batch", "B104")
    assert Visitor(create_app(site.lab.settings), "qa").get("/batches/1/revisions/1").data == saved
    assert next(site.mails[0].iter_attachments()).get_content().encode() == saved
    with zipfile.ZipFile(tmp_path / "b.zip") as bundle:
        assert bundle.read("reports/test1-revision1.html") == saved
