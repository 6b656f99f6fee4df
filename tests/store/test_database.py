import sqlite3

import pytest

from qcdaemon.store import database


def test_records_are_append_only(site):
    site.measure("DROPS_B1_1")
    for sql in (
        "DELETE FROM result",
        "UPDATE judgement SET verdict = 'OOS'",
        "REPLACE INTO content SELECT * FROM content",
    ):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            site.lab.db.run(sql)


def test_a_migration_is_whole_or_nothing_and_keeps_the_chain(busy, tmp_path, monkeypatch):
    (step := tmp_path / "next.sql").write_text("ALTER TABLE file ADD COLUMN note TEXT;\nnot SQL;\n")
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, step])
        assert "syntax error" in busy.command("status", code=1).stderr
        step.write_text("ALTER TABLE file ADD COLUMN note TEXT;\n")
        busy.command("audit", "verify")
    assert "newer qcdaemon" in busy.command("status", code=1).stderr
