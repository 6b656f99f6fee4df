import itertools
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from qcdaemon.lab.audit.verifying import verify
from qcdaemon.lab.outgoing.health import LIMS, faults
from qcdaemon.lab.outgoing.lims import hand_on_pending
from qcdaemon.records.errors import Refusal
from qcdaemon.service.scoring import score_all
from qcdaemon.store import lims_queue
from tests.support.lims import Lims, issued_at
from tests.support.site import Site


class Killed(BaseException):
    pass


def issue(site, *sample_ids):
    for sample_id in sample_ids:
        site.drop(sample_id)
    score_all(site.lab, lambda: site.now)


def hand_on_until(site, monkeypatch, last_step):
    """Stops before that rename or write to the queue. Returns whether there were so many."""
    steps = itertools.count()

    def stopping(real):
        def step(*arguments):
            if next(steps) == last_step:
                raise Killed
            return real(*arguments)

        return step

    with monkeypatch.context() as patch, suppress(Killed):
        for owner, name in ((Path, "replace"), (lims_queue, "mark_staged"), (lims_queue, "remove")):
            patch.setattr(owner, name, stopping(getattr(owner, name)))
        hand_on_pending(site.lab, site.now)
        return False
    return True


def test_only_revisions_issued_since_the_setting_are_sent(site):
    site.measure("DROPS_OLD_1")
    site.measure("DROPS_B1_1")
    lims = Lims(site)
    site.measure("DROPS_B2_1", replicates=1)
    site.upload(("DROPS_B1_1", 90))
    assert lims.revisions == [("B1", 2, "OOS")]
    site.work()
    assert len(lims.results) == 1 and not list(lims.folder.iterdir()) and not verify(site.lab).faults


def test_a_stop_at_any_step_loses_and_doubles_nothing(site, monkeypatch):
    lims = Lims(site)
    for step in itertools.count():
        issue(site, f"DROPS_A{step:02}_1", f"DROPS_B{step:02}_1")
        was_stopped = hand_on_until(site, monkeypatch, step)
        lims.take()
        hand_on_pending(site.lab, site.now)
        assert lims.revisions == issued_at(site) and not list(lims.folder.iterdir())
        if not was_stopped:
            break
    assert step > 10


def test_staged_files_that_someone_deletes_are_not_taken_for_delivered(site, monkeypatch):
    lims = Lims(site)
    issue(site, "DROPS_B1_1")
    hand_on_until(site, monkeypatch, 3)
    assert site.lab.db.value("SELECT staging FROM to_lims")
    shutil.rmtree(next(lims.folder.iterdir()))
    hand_on_until(site, monkeypatch, 0)
    site.work()
    assert lims.revisions == [("B1", 1, "PASS")]


def test_a_missing_folder_is_a_fault_that_holds_up_no_mail(site):
    lims = Lims(site)
    lims.folder.rmdir()
    assert "is missing" in site.command("doctor", code=1).output
    site.measure("DROPS_B1_1")
    site.upload(("DROPS_B1_1", 90))
    assert [subject[:4] for subject in site.subjects if "B1" in subject] == ["PASS", "OOS:"]
    assert "is missing" in faults(site.lab)[LIMS] and not lims.folder.exists()
    lims.folder.mkdir()
    site.work()
    assert [(result["verdict"], result["superseded"]) for result in lims.results] == [("PASS", True), ("OOS", False)]
    assert not faults(site.lab)


def test_a_rename_that_fails_is_a_fault_and_is_tried_again(site, monkeypatch):
    lims = Lims(site)
    issue(site, "DROPS_B1_1")
    hand_on_until(site, monkeypatch, 3)
    in_the_way = lims.folder / f"{site.lab.db.value('SELECT name FROM to_lims')}.json"
    in_the_way.mkdir()
    site.work()
    assert "cannot be written to" in faults(site.lab)[LIMS]
    in_the_way.rmdir()
    site.work()
    assert lims.revisions == [("B1", 1, "PASS")] and not faults(site.lab)


def test_a_restore_sends_nothing_again_and_marks_the_numbers_that_it_gives_again(site, tmp_path):
    lims = Lims(site)
    site.drop("DROPS_B1_1", percent=90)
    issue(site, "DROPS_B2_1")
    site.command("backup", tmp_path / "a.backup")
    site.measure("DROPS_B3_1")
    assert len(lims.results) == 3
    site.lab.db.close()
    site.command("restore", tmp_path / "a.backup", "--replace")
    restored = Site(site.folder)
    with restored.lab:
        restored.wait(hours=1)
        restored.work()
        assert any("The LIMS keeps" in mail.get_body(("plain",)).get_content() for mail in restored.mails)
    before, after = (result for result in lims.results if result["batch"] == "B3")
    assert (before["revision"], before["verdict"], before["restored"]) == (1, "PASS", None)
    assert (after["revision"], after["verdict"]) == (1, "CONFIRM") and after["restored"]
    assert len(lims.results) == 4


def test_a_pass_that_waited_in_a_backup_is_not_sent(site, tmp_path):
    lims = Lims(site)
    site.drop("DROPS_B1_1", percent=90)
    issue(site, "DROPS_B2_1")
    site.command("backup", tmp_path / "a.backup")
    site.lab.db.close()
    shutil.rmtree(site.lab.settings.site.data)
    site.command("restore", tmp_path / "a.backup")
    restored = Site(site.folder)
    with restored.lab:
        restored.work()
    assert lims.revisions == [("B1", 1, "OOS")]


def test_the_folder_must_not_be_a_watched_one(bare_site):
    with pytest.raises(Refusal, match="the LIMS folder must be outside it"):
        bare_site.edit("", '[lims]\nfolder = "references/out"\n')
