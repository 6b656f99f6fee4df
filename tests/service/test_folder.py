import errno
import os
import sys
from pathlib import Path
from threading import Event

import pytest

from qcdaemon.console.app import create_app
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.story import write_spectra
from qcdaemon.formats import files, opus
from qcdaemon.lab import folders
from qcdaemon.lab.outgoing import health
from qcdaemon.service import running, scanning, watching
from qcdaemon.service.folder import Folder
from qcdaemon.service.scoring import score_all
from qcdaemon.store.files import stamps
from tests.support.console import Visitor
from tests.support.site import eventually, needs_links

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="this uses Linux's permissions or mounts")


def ready(folder, now):
    """The names of the files that a scan at this time gives, which are then done."""
    folder.scan_if_due(now)
    arrivals = folder.ready(now, 100, 10**9, 10**9)
    folder.mark_processed(arrivals, [], now)
    return [arrival.name for arrival in arrivals]


def fault_of(site):
    (cause,) = score_all(site.lab).values()
    return cause


def test_a_file_is_read_only_when_it_has_been_quiet(site):
    whole, path = write_opus(site.spectra("DROPS_B1_1")[0]), site.inbox / "DROPS_B1_1.0"
    folder = Folder(site.inbox, quiet=3, done={})
    path.write_bytes(whole[:900])
    folder.scan_if_due(0)
    path.write_bytes(whole)  # with no event, as on a share
    assert [len(folder.ready(now, 10, 10**9, 10**9)) for now in (2, 3, 5, 6)] == [0, 0, 0, 1]


def test_only_folders_that_changed_are_listed_and_a_sweep_finds_the_rest(tmp_path, monkeypatch):
    for day in range(5):
        (tmp_path / str(day)).mkdir()
        (tmp_path / str(day) / "a").touch()
    monkeypatch.setattr(scanning, "SWEEP_SECONDS", 100)
    monkeypatch.setattr("qcdaemon.service.folder.RECENT_FILES", 1)
    folder = Folder(tmp_path, quiet=0, done={})
    assert len(ready(folder, 0)) == 5 and not ready(folder, 10)
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(Path(path).name) or scandir(path))
    (tmp_path / "3" / "b").touch()
    os.utime(tmp_path / "3", (1, 1))  # whatever the clock's grain
    (tmp_path / "0" / "a").write_text("rewritten")
    assert (ready(folder, 20), listed) == (["3/b"], ["3"])
    (tmp_path / "3" / "b").write_text("saved again")
    assert ready(folder, 30) == ["3/b"]
    assert [name for now in range(200, 300, 10) for name in ready(folder, now)] == ["0/a"]


def test_a_file_is_found_where_folders_keep_no_times(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "stamp_of", lambda status: 0)
    folder = Folder(tmp_path, quiet=0, done={})
    assert not ready(folder, 0) and not ready(folder, 10)
    (tmp_path / "day").mkdir()
    (tmp_path / "day" / "a").touch()
    assert ready(folder, 20) + ready(folder, 30) == ["day/a"]


@needs_links
def test_every_subfolder_is_read(site, tmp_path):
    write_spectra(site.inbox / "Testing", site.spectra("DROPS_B1_1"))
    write_spectra(tmp_path / "elsewhere", site.spectra("DROPS_B2_1"))
    (site.inbox / "link").symlink_to(tmp_path / "elsewhere")
    (site.inbox / "loop").symlink_to(site.inbox)
    (site.inbox / "itself").symlink_to("itself")
    site.work()
    assert [line.batch for line in site.lines()] == ["B1", "B2"] and site.lab.db.value("SELECT count(*) FROM file") == 6


@needs_links
def test_a_link_whose_target_goes_is_a_fault(site, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (site.inbox / "link").symlink_to(tmp_path / "elsewhere")
    folder = Folder(site.inbox, quiet=0, done={})
    assert not ready(folder, 0) and not ready(folder, 10) and not folder.scanner.errors
    (tmp_path / "elsewhere").rmdir()
    assert not ready(folder, 12) and len(folder.scanner.errors) == 1
    assert "link cannot be read (it is a link whose target has gone)" in fault_of(site)


@needs_linux
def test_a_subfolder_that_can_be_listed_but_not_entered_is_a_fault(tmp_path, monkeypatch):
    (tmp_path / "day").mkdir()
    (tmp_path / "day" / "a").touch()
    (tmp_path / "day").chmod(0o444)
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    folder, user = Folder(Path(), quiet=0, done={}), os.geteuid()
    os.seteuid(user or 65534)  # root may enter anything
    try:
        folder.scan_if_due(0)
    finally:
        os.seteuid(user)
    assert [(error.filename, error.errno) for error in folder.scanner.errors] == [("./day", errno.EACCES)]


@pytest.mark.parametrize("table", [pytest.param(name, marks=needs_linux) for name in ("fstab", "share.mount")] + [None])
def test_a_mount_point_that_is_not_mounted_is_not_taken_for_an_empty_folder(site, tmp_path, monkeypatch, table):
    monkeypatch.setattr(folders, "FSTAB", tmp_path / "fstab")
    monkeypatch.setattr(folders, "UNITS", tmp_path)
    (tmp_path / "fstab").write_text(f"# //pc/old {site.inbox} cifs ro 0 0\n")
    assert not score_all(site.lab)
    if table is None:
        with monkeypatch.context() as mounted:
            mounted.setattr(os.path, "ismount", lambda path: path == site.inbox.resolve())
            site.work()
    else:
        line = f"//pc/data  {site.inbox}  cifs ro 0 0" if table == "fstab" else f"[Mount]\nWhere={site.inbox}"
        (tmp_path / table).write_text(f"{line}\n")
    assert "Mount it" in fault_of(site) and "Mount it" in site.records("status")[0]["problems"][0]


def test_a_hung_share_is_a_fault_and_stops_nothing_else(site, monkeypatch):
    site.edit("", '[[instrument]]\nname = "far"\nfolder = "share"\nquiet_seconds = 0.1\n[console]\n')
    (share := site.folder / "share").mkdir()
    app = create_app(site.lab.settings)
    site.edit("[console]\n", "")
    is_back, scandir = Event(), os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: (path != share or is_back.wait()) and scandir(path))
    monkeypatch.setattr(watching, "HUNG_SECONDS", 0.5)
    monkeypatch.setattr(running, "FAULT_GRACE_SECONDS", 0)
    monkeypatch.setattr(health, "ANSWER_SECONDS", 0.2)
    assert "share does not answer" in site.records("status")[0]["problems"][0]
    with site.serving():
        site.drop("DROPS_B1_1")
        write_spectra(share, site.spectra("DROPS_B2_1"))
        eventually(lambda: f"FAULT: folder {share}" in site.subjects and site.lines("B1"))
        assert Visitor(app).get("/health").status_code == 503 and not site.lines("B2")
        is_back.set()
        eventually(lambda: site.lines("B2"))


def test_a_locked_file_is_called_locked_and_is_read_once_it_is_free(site, monkeypatch):
    def refuse(path, limit):
        raise OSError(errno.EBUSY, "Device or resource busy")

    site.drop("DROPS_B1_1")
    with monkeypatch.context() as locked:
        locked.setattr(files, "read_bytes", refuse)
        site.work()
    assert "has it locked" in site.held["DROPS_B1_1.0"]
    site.work()
    assert site.batch("B1").verdict == "PASS" and not site.held


def test_a_file_that_breaks_the_reader_stops_no_other(site, monkeypatch):
    def read(data, name, read_opus=opus.read_opus):
        if "B1" in name:
            raise MemoryError
        return read_opus(data, name)

    monkeypatch.setattr(opus, "read_opus", read)
    site.drop("DROPS_B1_1", replicates=1)
    site.measure("DROPS_B2_1")
    assert site.batch("B2").verdict == "PASS" and list(site.held) == ["DROPS_B1_1.0"]


def test_files_that_were_moved_away_are_forgotten_but_not_those_of_a_lost_share(site):
    site.measure("DROPS_B1_1")
    site.inbox.rename(site.folder / "away")
    site.work()
    assert len(stamps(site.lab.db, str(site.inbox))) == 3
    (site.folder / "away").rename(site.inbox)
    (site.inbox / "DROPS_B1_1.0").unlink()
    site.work()
    assert len(stamps(site.lab.db, str(site.inbox))) == 2 and site.batch("B1").spectra == 3


@needs_links
@pytest.mark.parametrize(("inner", "outer"), ["ab", "ba"])
def test_links_into_one_tree_hide_no_file_and_one_above_the_folder_is_a_fault(site, tmp_path, inner, outer):
    write_spectra(tmp_path / "tree" / "old", site.spectra("DROPS_B1_1"))
    write_spectra(tmp_path / "tree" / "new", site.spectra("DROPS_B2_1"))
    (site.inbox / inner).symlink_to(tmp_path / "tree" / "old")
    (site.inbox / outer).symlink_to(tmp_path / "tree")
    (site.inbox / "up").symlink_to(site.folder)
    assert "above the watched one" in fault_of(site)
    assert [(line.batch, line.spectra) for line in site.lines()] == [("B1", 3), ("B2", 3)]


def test_a_file_that_becomes_a_folder_is_not_waited_for(tmp_path):
    (tmp_path / "day").touch()
    folder = Folder(tmp_path, quiet=3, done={})
    assert not ready(folder, 0) and folder.arriving()
    (tmp_path / "day").unlink()
    (tmp_path / "day").mkdir()
    assert not ready(folder, 5) and not folder.arriving()
