import shutil
import sqlite3
from contextlib import closing

import pytest

from qcdaemon.lab.audit import scheduled_backups
from qcdaemon.lab.audit.backups import back_up
from qcdaemon.lab.audit.scheduled_backups import back_up_what_is_new
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.store import copying, database
from tests.support.site import Site, command, records


def backed_up(site):
    if not site.lab.settings.backup:
        site.edit("", '[backup]\nfolder = "backups"\nkeep = 3\n')
        site.work()
    site.wait(days=1)
    return back_up_what_is_new(site.lab, site.config, site.lab.settings.backup, site.now, None, lambda: None)


def parts(site):
    return sorted(site.folder.glob("backups/parts/*"))


def restored_batches(backup, folder):
    elsewhere = ("--config", folder / "qcdaemon.toml")
    command("restore", backup, *elsewhere)
    command("audit", "verify", *elsewhere)
    return [line["batch"] for line in records("batches", *elsewhere)]


def test_each_day_copies_only_what_is_new_and_restores_as_it_was(site, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduled_backups, "PART_BYTES", 100_000)
    days = []
    for day in range(4):
        site.measure(f"DROPS_B{day}_1", replicates=9)
        days.append(backed_up(site))
    copied = []
    for part in parts(site):
        with closing(sqlite3.connect(part)) as db:
            copied += db.execute("SELECT sha256 FROM content")
    assert len(copied) == len(set(copied)) == site.lab.db.value("SELECT count(*) FROM content") and len(parts(site)) > 4
    assert [day.exists() for day in days] == [False, True, True, True]
    assert restored_batches(days[1], tmp_path / "one") == ["B0", "B1"]
    assert restored_batches(days[3], tmp_path / "other") == ["B0", "B1", "B2", "B3"]


@pytest.mark.parametrize("harm", ["lost", "damaged"])
def test_a_harmed_part_refuses_a_restore_and_the_next_backup_repairs_it(site, tmp_path, harm):
    site.measure("DROPS_B1_1")
    first = backed_up(site)
    (part,) = parts(site)
    if harm == "lost":
        part.unlink()
    else:
        part.write_bytes(part.read_bytes().replace(b"MeasureSample", b"MeasureSampel"))
    refusal = command("restore", first, "--config", tmp_path / "no" / "qcdaemon.toml", code=1).stderr
    assert ("lacks 000001" if harm == "lost" else "was changed") in refusal
    backed_up(site)
    site.work()
    assert restored_batches(first, tmp_path / "new") == ["B1"] and "BACKUP REPAIRED: backups" in site.subjects


def test_backups_from_before_and_after_a_restore_all_stay_whole(site, tmp_path):
    first = backed_up(site)
    site.measure("DROPS_B1_1")
    second = backed_up(site)
    shutil.rmtree(site.inbox)
    site.inbox.mkdir()
    site.lab.db.close()
    site.command("restore", first, "--replace")
    site.edit("", "")
    site.measure("DROPS_B2_1")
    third = backed_up(site)
    assert (restored_batches(second, tmp_path / "a"), restored_batches(third, tmp_path / "b")) == (["B1"], ["B2"])


def test_a_released_site_is_backed_up_and_parts_of_two_formats_go_together(released_site, tmp_path, monkeypatch):
    site = released_site
    before = backed_up(site)
    names = [line.batch for line in site.lines()]
    (later := tmp_path / "later.sql").write_text("ALTER TABLE file ADD COLUMN later TEXT;\n")
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, later])
    site.edit("", "")
    assert restored_batches(before, tmp_path / "a") == restored_batches(backed_up(site), tmp_path / "b") == names


def test_a_changed_record_is_not_backed_up(site):
    site.measure("DROPS_B1_1", percent=90)
    site.lab.db.run("DROP TRIGGER judgement_no_update")
    site.lab.db.run("UPDATE judgement SET verdict = 'PASS'")
    with pytest.raises(Refusal, match="were changed or deleted"):
        backed_up(site)
    assert not parts(site) and not list(site.folder.glob("backups/*.backup"))


def test_the_site_works_on_while_a_backup_is_written(site, tmp_path, monkeypatch):
    """Each write to the copy finds the database free, and what is added meanwhile is left for the next backup."""
    site.measure("DROPS_B1_1")
    insert, added = copying._insert, []

    def work_and_insert(copy, table, rows):
        if table in ("audit", "content", "file", "outbox") and len(added) < 5:
            added.append(site.measure(f"DROPS_N{len(added)}_1"))
        insert(copy, table, rows)

    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    site.edit("", "")
    with Lab(site.lab.settings) as other, monkeypatch.context() as meanwhile:
        meanwhile.setattr(copying, "_insert", work_and_insert)
        backup = back_up(other, site.config, tmp_path / "a.backup", "it", site.now)
    assert len(site.lines()) >= 5 and restored_batches(backup, tmp_path / "new") == ["B1"]


def test_a_site_still_verifies_after_a_restore_withholds_a_pass(mailing, mail_server):
    mail_server.refused_subjects.add("PASS")
    mailing.measure("DROPS_B1_1")
    backup = backed_up(mailing)
    mailing.lab.db.close()
    mailing.command("restore", backup, "--replace")
    mailing.command("audit", "verify")


def test_only_scheduled_backups_are_deleted_and_first_those_of_a_clock_that_was_ahead(site):
    ahead = [backed_up(site) for _ in range(3)]
    site.wait(days=-100)
    whole = back_up(site.lab, site.config, site.folder / "backups", "it", site.now)
    right = [backed_up(site) for _ in range(2)]
    assert sorted(site.folder.glob("backups/*.backup")) == [whole, *right, ahead[-1]]


def test_the_folder_of_another_site_is_refused(site, tmp_path):
    backed_up(site)
    other = Site(tmp_path / "other")
    other.wait(minutes=1)
    other.edit("", f"[backup]\nfolder = '{site.folder / 'backups'}'\n")
    other.work()
    with pytest.raises(Refusal, match="another site"):
        backed_up(other)


def test_a_lost_part_is_not_repaired_from_a_site_that_lacks_one_of_its_files(site, monkeypatch):
    monkeypatch.setattr(scheduled_backups, "PART_BYTES", 100_000)
    site.measure("DROPS_B1_1", replicates=20)
    backed_up(site)
    for sql in ("PRAGMA foreign_keys = OFF", "DROP TRIGGER content_no_delete", "DELETE FROM content WHERE rowid = 4"):
        site.lab.db.run(sql)
    parts(site)[0].unlink()
    with pytest.raises(Refusal, match="kept file that is missing"):
        backed_up(site)


def test_a_trial_restore_leaves_the_real_sites_reports_alone(site, tmp_path):
    site.edit('reports = "reports"', f"reports = '{site.folder / 'reports'}'")
    site.measure("DROPS_B1_1")
    refusal = command("restore", backed_up(site), "--config", tmp_path / "spare" / "qcdaemon.toml", code=1).stderr
    assert "holds reports" in refusal and not list(site.folder.glob("reports/replaced*"))
