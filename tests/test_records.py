import hashlib
import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace

import pytest

from qcdaemon.calibration.locked import Calibration
from qcdaemon.lab.audit.verifying import verify
from qcdaemon.lab.batches import judging
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import Verdict
from qcdaemon.service.schedule import back_up_if_due
from qcdaemon.store import database
from tests.site import command, eventually, records


@pytest.fixture
def busy(site):
    """A site on which a little of everything has happened."""
    site.measure("DROPS_B1_1", percent=90)
    site.measure("DORPS_B2_1")
    site.pairs("A", 1)
    site.upload(("DROPS_B1_1", 99))
    site.command("reassign", *site.held, "--product", "DROPS", "--batch", "B2", "--reason", "a slip")
    site.command("invalidate", "DROPS", "B1", "--file", "DROPS_B1_1.0", "--reason", "a bubble")
    site.command("settle", "DROPS", "B1", "--investigation", "INV-1", "--reason", "a lab error")
    site.check()
    site.add_accounts()
    return site


def faults_after(site, *statements, head=""):
    """On a copy, changed as someone with the file could change it."""
    settings = site.lab.settings.model_copy(
        update={"site": site.lab.settings.site.model_copy(update={"data": site.folder / "copy"})}
    )
    shutil.copytree(site.lab.db.path.parent, settings.site.data, dirs_exist_ok=True)
    with closing(sqlite3.connect(settings.site.data / site.lab.db.path.name)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        assert all(db.execute(statement).rowcount for statement in statements)
    with Lab(settings) as lab:
        return verify(lab, head).faults


def test_any_changed_or_deleted_row_or_kept_file_fails_verification(busy):
    db = busy.lab.db
    assert busy.records("audit", "verify")[0]["ok"] and not faults_after(busy)
    tables = [table for table in ("audit", "content", *db.record_tables()) if db.row(f"SELECT 1 FROM {table}")]
    assert len(tables) >= 20
    for table in tables:
        for end in ("min", "max"):
            assert faults_after(busy, f"DELETE FROM {table} WHERE rowid = (SELECT {end}(rowid) FROM {table})"), table
        for column in (row["name"] for row in db.rows(f"PRAGMA table_info({table})") if row["name"] != "id"):
            last = f"rowid = (SELECT max(rowid) FROM {table})"
            change = f"UPDATE {table} SET {column} = coalesce({column}, '') || '7' WHERE {last}"
            assert faults_after(busy, change), (table, column)
    assert faults_after(busy, "INSERT INTO settlement VALUES (99, 9999, '', 1, 1)")


def test_a_head_from_an_old_mail_shows_a_trail_that_was_cut_short(busy):
    last, head = busy.lab.db.last_entry(), busy.lab.db.head()
    cut = (
        f"DELETE FROM account WHERE entry = {last}",
        f"DELETE FROM audit WHERE id = {last}",
        "UPDATE sqlite_sequence SET seq = seq - 1",
    )
    assert not faults_after(busy, *cut) and faults_after(busy, *cut, head=head)


def test_results_that_were_sealed_wrong_are_found_by_working_them_out_again(site, monkeypatch):
    predict, judge = Calibration.predict, judging.judge
    with monkeypatch.context() as wrongly:
        wrongly.setattr(Calibration, "predict", lambda *a: [replace(p, value=p.value * 1.001) for p in predict(*a)])
        site.measure("DROPS_B1_1", replicates=1)
    with monkeypatch.context() as wrongly:
        wrongly.setattr(judging, "judge", lambda evidence: replace(judge(evidence), verdict=Verdict.PASS))
        site.measure("DROPS_B2_1", percent=90)
    message = site.command("audit", "verify", code=1).stderr
    assert "prediction of DROPS_B1_1.0" in message and "verdict of DROPS B2" in message


def test_a_live_backup_restores_to_the_same_batches_and_reports(busy, tmp_path):
    with busy.serving():
        eventually(lambda: not busy.records("status")[0]["unsent_mail"])
        busy.command("backup", tmp_path / "a.backup")
        assert "another qcdaemon" in busy.command("restore", tmp_path / "a.backup", "--replace", code=1).stderr
    elsewhere = ("--config", tmp_path / "new" / "qcdaemon.toml")
    command("restore", tmp_path / "a.backup", *elsewhere)
    command("run", "--once", *elsewhere)
    command("audit", "verify", "--head", busy.lab.db.value("SELECT hash FROM audit WHERE id = 9")[:16], *elsewhere)
    old, new = busy.records("batches"), records("batches", *elsewhere)
    assert [line | {"report": None} for line in old] == [line | {"report": None} for line in new] and all(
        line["report"] for line in new
    )


def test_backup_and_restore_never_destroy_anything(site, tmp_path):
    for _ in range(2):
        site.command("backup", backup := tmp_path / "a.backup")
    site.command("backup", f"{tmp_path}/new/")
    assert len(list(tmp_path.glob("new/qcdaemon-*.backup"))) == 1
    for precious in (site.config, site.lab.db.path):
        assert "left as it is" in site.command("backup", precious, code=1).stderr
    site.measure("DROPS_B1_1")
    site.lab.db.close()
    assert "--replace" in site.command("restore", backup, code=1).stderr
    damaged = bytearray(backup.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "b.backup").write_bytes(damaged)
    assert "fails verification" in site.command("restore", tmp_path / "b.backup", "--replace", code=1).stderr
    site.command("restore", backup, "--replace")
    assert not site.records("batches") and len(list(site.lab.db.path.parent.glob("replaced-*"))) == 1
    assert site.records("run", "--once")[0]["spectra"] == 3  # still in the folder, so taken in again
    assert site.subjects[0] == "RESTORED: a.backup" and list((site.folder / "reports").glob("replaced-*/*/DROPS_B1_*"))
    site.lab.db.path.unlink()
    assert "records that this site lacks" in site.command("backup", backup, code=1).stderr


def test_scheduled_backups_keep_the_latest_few(site):
    site.edit("", '[backup]\nfolder = "backups"\nkeep = 2\n')
    for _ in range(8):
        site.wait(hours=12)
        back_up_if_due(site.lab, site.config, site.now)
    assert (
        len(list((site.folder / "backups").iterdir())) == 2 and len(site.records("audit", "list", "backup made")) == 4
    )


def test_a_migration_is_whole_or_nothing_and_keeps_the_chain(busy, tmp_path, monkeypatch):
    (step := tmp_path / "next.sql").write_text("ALTER TABLE file ADD COLUMN note TEXT;\nnot SQL;\n")
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, step])
        assert "syntax error" in busy.command("status", code=1).stderr
        step.write_text("ALTER TABLE file ADD COLUMN note TEXT;\n")
        busy.command("audit", "verify")
    assert "newer qcdaemon" in busy.command("status", code=1).stderr


def test_the_auditors_bundle_is_complete_and_reproduces_its_results(busy, tmp_path):
    busy.command("export", tmp_path / "b.zip", "--product", "DROPS", "--batch", "b1")
    bundle = zipfile.ZipFile(io.BytesIO((tmp_path / "b.zip").read_bytes()))
    bundle.extractall(tmp_path / "b")
    for digest, name in map(str.split, bundle.read("SHA256SUMS").decode().splitlines()):
        assert hashlib.sha256(bundle.read(name)).hexdigest() == digest
    rows = json.loads(bundle.read("records.json"))
    assert {"a bubble", "a lab error"} <= {signature["reason"] for signature in rows["signature"]}
    assert [name[:3] for name in bundle.namelist()].count("rep") == 3 and any(
        n.startswith("aas/") for n in bundle.namelist()
    )
    again = records("predict", *(tmp_path / "b").glob("calibrations/*.qcal"), tmp_path / "b" / "raw")
    assert [line["value"] for line in again] == [json.loads(result["prediction"])["value"] for result in rows["result"]]


def test_doctor_gives_each_remedy_and_sends_a_test_mail(site, mail_server):
    site.edit("", mail_server.settings())
    assert all(finding["ok"] for finding in site.records("doctor", "--mail")) and mail_server.subjects[0].startswith(
        "TEST"
    )
    mail_server.refused_addresses.add("qa@example.org")
    site.inbox.rmdir()
    failed = [finding["detail"] for finding in site.records("doctor", "--mail", code=1) if not finding["ok"]]
    assert len(failed) == 2 and "its mount" in failed[0] and "refused qa@example.org" in failed[1]
    site.config.write_text("[sight]")
    assert "no such setting" in site.records("doctor", code=1)[0]["detail"]
