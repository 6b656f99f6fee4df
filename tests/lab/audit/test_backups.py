from tests.support.site import command, eventually, records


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
    assert site.subjects[0] == "RESTORED: backup a.backup" and list(
        (site.folder / "reports").glob("replaced-*/*/DROPS_B1_*")
    )
    site.lab.db.path.unlink()
    assert "records that this site lacks" in site.command("backup", backup, code=1).stderr
