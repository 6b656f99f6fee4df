"""Ways to a false PASS, or to an outdated verdict in someone's hands, that random histories found."""

from dataclasses import replace

import pytest

from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.site import Lab

REASON = ("--reason", "for a test")


def causes(site, batch):
    return sorted({doubt.ground.cause for doubt in site.doubts(batch)})


def restore(site, backup):
    site.lab.db.close()
    site.command("restore", backup, "--replace")
    site.lab = Lab.open(site.config)
    site.work()
    site.command("doubt", "close", site.records("doubt", "list")[0]["doubt"], *REASON)


@pytest.mark.parametrize(("percent", "verdict"), [(85, "CONFIRM"), (100, "PASS")])
@pytest.mark.parametrize(("name", "year"), [("DORPS_B104_1", None), ("B104 again", None), ("DROPS_B104_1", 2001)])
def test_a_held_spectrum_that_is_reassigned_away_counts_if_it_fails(site, name, year, percent, verdict):
    site.measure("DROPS_B104_2")
    (spectrum,) = site.spectra(name, percent, replicates=1)
    time = spectrum.acquired.replace(year=year, day=1) if year else spectrum.acquired
    write_spectra(site.inbox, [replace(spectrum, acquired=time, background=time)])
    site.work()
    site.command("reassign", *site.held, "--product", "DROPS", "--batch", "TRIAL", *REASON)
    assert site.batch("B104").verdict == verdict


@pytest.mark.parametrize("spectra_first", [True, False])
def test_a_held_failing_result_counts_against_a_similar_id_though_its_own_batch_has_spectra(site, spectra_first):
    site.measure("DROPS_B104R_1")
    site.measure("DROPS_B104_1", replicates=3 if spectra_first else 0)
    site.upload(("DROPS_B104_1", 100))
    site.upload(("DROPS_B104_1", 88))
    site.measure("DROPS_B104_1", replicates=0 if spectra_first else 3)
    assert causes(site, "B104R") == ["similar_id"]
    site.command("reference", "decide", 2, "reject", *REASON)
    assert site.batch("B104R").verdict == "PASS"


def test_a_replaced_failing_result_counts_against_a_similar_id_until_its_own_batch_passes(site):
    site.upload(("DROPS_B104_1", 88))
    site.upload(("DROPS_B104_1", 100), correction="x")
    site.measure("DROPS_B104R_1")
    site.measure("DROPS_B104_1")
    assert causes(site, "B104R") == ["similar_id"]
    site.close_doubts("B104", investigation="INV-1")
    assert site.batch("B104R").verdict == "PASS"


@pytest.mark.parametrize(
    ("had_passed", "percent", "verdict"), [(True, 85, "CONFIRM"), (False, 85, "CONFIRM"), (False, 100, "PASS")]
)
def test_an_unfinished_set_outlasts_a_restore_though_its_files_are_gone(site, tmp_path, had_passed, percent, verdict):
    site.measure("DROPS_B104_1", replicates=3 if had_passed else 0)
    site.command("backup", tmp_path / "a.backup")
    for spectrum in site.measure("DROPS_B104_2", percent, replicates=2):
        (site.inbox / spectrum.source).unlink()
    restore(site, tmp_path / "a.backup")
    site.measure("DROPS_B104_1", replicates=0 if had_passed else 3)
    assert site.batch("B104").verdict == verdict
    site.command("audit", "verify")


def test_a_failing_result_that_a_restore_loses_still_needs_an_investigation(site, tmp_path):
    site.command("backup", tmp_path / "a.backup")
    site.upload(("DROPS_B104_1", 88))
    restore(site, tmp_path / "a.backup")
    site.measure("DROPS_B104_1")
    (doubt,) = site.doubts("B104")
    assert "investigation" in site.command("doubt", "close", doubt.id, *REASON, code=1).stderr


def test_whoever_got_a_verdict_since_the_backup_hears_of_the_restore(mailing, mail_server, tmp_path):
    mailing.command("backup", tmp_path / "a.backup")
    mailing.measure("DROPS_B104_1")
    mailing.edit('\nreports_to = ["manager@', '\nreports_to = ["head@')
    restore(mailing, tmp_path / "a.backup")
    (to,) = [to for to, mail in mail_server.received if mail["Subject"].startswith("RESTORED")]
    assert set(to) == {"manager@example.org", "head@example.org", "qa@example.org"}


@pytest.mark.parametrize("similar_first", [True, False])
@pytest.mark.parametrize("by_aas", [True, False])
def test_an_oos_that_a_restore_loses_still_counts_against_a_similar_id(site, tmp_path, by_aas, similar_first):
    site.measure("DROPS_B104R_1", replicates=3 if similar_first else 0)
    site.measure("DROPS_B1041_1")
    site.command("backup", tmp_path / "a.backup")
    if by_aas:
        site.upload(("DROPS_B104_1", 88))
    else:
        for spectrum in site.measure("DROPS_B104_1", percent=85):
            (site.inbox / spectrum.source).unlink()
    restore(site, tmp_path / "a.backup")
    site.measure("DROPS_B104R_1", replicates=0 if similar_first else 3)
    assert site.batch("B104R").verdict == "CONFIRM" and site.batch("B1041").verdict == "PASS"


@pytest.mark.parametrize(("percent", "verdict"), [(85, "CONFIRM"), (100, "PASS")])
def test_an_unfinished_later_test_takes_back_a_pass_at_once_if_it_reads_outside_the_limits(site, percent, verdict):
    site.measure("DROPS_B104_1")
    site.wait(days=30)
    site.measure("DROPS_B104_1", percent, replicates=2)
    assert [line.verdict for line in site.lines()] == [verdict, "INCOMPLETE"]


def test_an_answer_to_what_one_restore_lost_does_not_cover_the_next(site, tmp_path):
    site.measure("DROPS_B104_1")
    for percent in (88, 87):
        site.wait(hours=1)
        site.command("backup", tmp_path / f"{percent}.backup")
        site.upload(("DROPS_B104_1", percent))
        restore(site, tmp_path / f"{percent}.backup")
        assert site.batch("B104").verdict == "CONFIRM"
        site.close_doubts("B104", investigation="INV-1")


def test_a_replaced_failing_result_counts_against_a_similar_id_that_arrives_with_its_batch(site):
    site.upload(("DROPS_B104_1", 88))
    site.upload(("DROPS_B104_1", 100), correction="x")
    site.drop("DROPS_B104R_1")
    site.measure("DROPS_B104_1")
    assert not any(subject.startswith("PASS") for subject in site.subjects)


def test_a_failing_result_under_a_similar_id_is_a_new_doubt_after_qa_has_answered_its_oos(site):
    site.measure("DROPS_B104R_1", percent=85)
    site.measure("DROPS_B104_1")
    site.close_doubts("B104", investigation="INV-1")
    assert site.batch("B104").verdict == "PASS"
    site.upload(("DROPS_B104R_1", 88))
    assert site.batch("B104").verdict == "CONFIRM"
