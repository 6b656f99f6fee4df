import os

import pytest

from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.story import write_spectra
from qcdaemon.service.folder import Folder


def test_a_file_is_read_only_when_it_has_been_quiet(site):
    whole, path = write_opus(site.spectra("DROPS_B1_1")[0]), site.inbox / "DROPS_B1_1.0"
    folder = Folder(site.inbox, quiet=3, done={})
    path.write_bytes(whole[:900])
    folder.scan_if_due(0)
    path.write_bytes(whole)  # with no event, as on a share
    assert [len(folder.ready(now, 10, 10**9)) for now in (2, 3, 5, 6)] == [0, 0, 0, 1]


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_every_subfolder_is_read(site, tmp_path):
    write_spectra(site.inbox / "Testing", site.spectra("DROPS_B1_1"))
    write_spectra(tmp_path / "elsewhere", site.spectra("DROPS_B2_1"))
    (site.inbox / "link").symlink_to(tmp_path / "elsewhere")
    (site.inbox / "loop").symlink_to(site.inbox)
    (site.inbox / "itself").symlink_to("itself")
    site.work()
    assert [line.batch for line in site.lines()] == ["B1", "B2"] and site.lab.db.value("SELECT count(*) FROM file") == 6
