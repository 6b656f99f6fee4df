import re
import sys
from pathlib import Path

import pytest

from qcdaemon.config import Backup, Console, Lims, load_settings
from qcdaemon.service import sandbox

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no systemd")
SHIPPED = Path(__file__).parents[2] / "deploy" / sandbox.UNIT


@pytest.fixture
def install(bare_site, tmp_path, monkeypatch):
    """Installs the shipped unit for the site. It returns a function that writes a drop-in."""
    monkeypatch.setattr(sandbox, "UNIT_FOLDERS", [tmp_path / "etc", tmp_path / "lib"])

    def write(lines, name="etc/qcdaemon.service.d/override.conf"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"[Service]\n{lines}\n")

    unit = SHIPPED.read_text("utf-8").replace(
        "--config /var/lib/qcdaemon/qcdaemon.toml", f"--config {bare_site.config}"
    )
    write(f"BindPaths={bare_site.folder}\n{unit}", "etc/qcdaemon.service")
    return write


def faults(site, **sections):
    return sandbox.sandbox_faults(site.config, load_settings(site.config).model_copy(update=sections))


@pytest.mark.parametrize(
    ("drop_in", "folder", "remedy"),
    [
        ("", "/var/lib/qcdaemon/lims", []),
        ("", "/srv/100% QC", ['ReadWritePaths="-/srv/100%% QC"']),
        ("", "/home/qc/lims", ["ProtectHome=tmpfs", "BindPaths=-/home/qc/lims"]),
        ("", "/var/tmp/lims", ["BindPaths=-/var/tmp/lims"]),
        ("ReadWritePaths=/home/qc", "/home/qc", ["ProtectHome=tmpfs", "BindPaths=-/home/qc"]),
        ("ReadWritePaths=/var/tmp/lims", "/var/tmp/lims", ["BindPaths=-/var/tmp/lims"]),
        ("ProtectHome=read-only", "/home/qc", ["ReadWritePaths=-/home/qc"]),
        ("ReadWritePaths = /opt \\\n# a comment\n -/srv", "/srv/lims", []),
        ("ReadWritePaths=/srv/lim", "/srv/lims", ["ReadWritePaths=-/srv/lims"]),
        ("ReadWritePaths=/srv\nReadWritePaths=", "/srv/lims", ["ReadWritePaths=-/srv/lims"]),
        ("ReadWritePaths=/srv\nReadOnlyPaths=/srv/a", "/srv/a/b", ["ReadWritePaths=-/srv/a/b"]),
        ("[Unit]\nReadWritePaths=/srv", "/srv/lims", ["ReadWritePaths=-/srv/lims"]),
        ("ProtectSystem=full", "/srv/lims", []),
        ("ExecStart=\nExecStart=/bin/qcdaemon run --config=/srv/other.toml", "/home/qc", []),
    ],
)
def test_each_remedy_is_exact_and_works(bare_site, install, drop_in, folder, remedy):
    install(drop_in)
    lims = Lims(folder=folder)
    assert re.findall(r"`(\w+=.*?)`", "".join(faults(bare_site, lims=lims).values())) == remedy
    install("\n".join(remedy), "lib/service.d/remedy.conf")
    assert not faults(bare_site, lims=lims)


def test_what_is_only_read_must_be_visible_and_links_are_followed(bare_site, install):
    link = bare_site.folder / "backups"
    link.symlink_to("/srv/backups")
    found = faults(bare_site, console=Console(certificate="/etc/tls.pem", key="/home/key"), backup=Backup(folder=link))
    assert found.keys() == {"file /home/key", f"folder {link}"}
    assert "`BindReadOnlyPaths=-/home/key`" in found["file /home/key"]


def test_doctor_fails_a_hidden_folder_and_does_not_also_approve_it(bare_site, install):
    reports = bare_site.lab.settings.site.reports
    install(f"InaccessiblePaths={bare_site.inbox} {reports}")
    install("", "lib/qcdaemon.service.d/override.conf")
    findings = bare_site.records("doctor", code=1)
    for folder in (bare_site.inbox, reports):
        assert [finding["ok"] for finding in findings if finding["check"] == f"folder {folder}"] == [False]
