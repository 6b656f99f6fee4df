import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

from qcdaemon.calibration.locked import Calibration
from qcdaemon.lab.audit.verifying import verify
from qcdaemon.lab.batches import issuing
from qcdaemon.lab.site import Lab
from qcdaemon.quality.verdicts import RULES, judge
from qcdaemon.records import batches as records_of_batches
from qcdaemon.records.batches import Use, Verdict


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
    predict, judge = Calibration.predict, issuing.judge
    with monkeypatch.context() as wrongly:
        wrongly.setattr(Calibration, "predict", lambda *a: [replace(p, value=p.value * 1.001) for p in predict(*a)])
        site.measure("DROPS_B1_1", replicates=1)
    with monkeypatch.context() as wrongly:
        wrongly.setattr(issuing, "judge", lambda evidence: replace(judge(evidence), verdict=Verdict.PASS))
        site.measure("DROPS_B2_1", percent=90)
    message = site.command("audit", "verify", code=1).stderr
    assert "prediction of DROPS_B1_1.0" in message and "verdict of DROPS B2" in message


def test_verdicts_of_earlier_rules_are_counted_and_not_worked_out_again(site, monkeypatch):
    site.measure("DROPS_B1_1", replicates=4)
    stricter = lambda evidence: replace(judge(evidence), verdict=Verdict.OOS)  # noqa: E731
    monkeypatch.setattr("qcdaemon.lab.audit.verifying.judge", stricter)
    assert "verdict of DROPS B1" in site.command("audit", "verify", code=1).stderr
    monkeypatch.setattr("qcdaemon.lab.audit.verifying.RULES", RULES + 1)
    assert "Earlier rules made 1 verdict:" in site.command("audit", "verify").stdout


def test_rewording_what_people_read_changes_no_record(site, monkeypatch):
    site.measure("DROPS_B1_1", replicates=4)
    monkeypatch.setitem(records_of_batches._USE_TEXTS, Use.SPARE, "left over")
    site.command("review", "DROPS", "B1", "--reason", "for a test")
    assert "left over" in site.report("B1").read_text("utf-8") and site.records("audit", "verify")[0]["ok"]
