"""The service under systemd: its watchdog, its journal and its unit file."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from qcdaemon.service import workers
from qcdaemon.service.scoring import Scoring
from tests.support.processes import running
from tests.support.site import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's signals, limits and systemd")


def test_the_watchdog_is_fed_only_while_work_progresses(site, monkeypatch, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0qcdaemon-test-{os.getpid()}")
        systemd.settimeout(20)
        monkeypatch.setenv("NOTIFY_SOCKET", f"@qcdaemon-test-{os.getpid()}")
        with site.serving():
            assert [systemd.recv(64) for _ in range(2)] == [b"READY=1", b"WATCHDOG=1"]
            monkeypatch.setattr(workers, "STALL_SECONDS", 3)
            monkeypatch.setattr(Scoring, "step", lambda self: time.sleep(8))
            systemd.settimeout(2)
            with pytest.raises(TimeoutError):
                for _ in range(8):
                    systemd.recv(64)
        assert systemd.recv(64) == b"STOPPING=1"


def test_the_log_is_fit_for_the_journal_and_holds_no_password(site, mail_server):
    site.edit("", mail_server.settings("starttls", 'user = "qc"'))
    site.drop("DROPS_B1_1")
    site.drop("two\nlines", replicates=1)
    environment = os.environ | {"JOURNAL_STREAM": "1:1", "QCDAEMON_SMTP_PASSWORD": "s3cret-word"}
    with running(site, stderr=subprocess.PIPE, text=True, env=environment) as process:
        eventually(lambda: not site.records("status")[0]["healthy"])
        process.terminate()
        log = process.stderr.read()
    assert all(line[:3] in ("<3>", "<4>", "<6>") for line in log.splitlines()) and log.endswith("<6>stopped\n")
    assert "s3cret" not in log and not [
        p for p in site.folder.rglob("*") if p.is_file() and b"s3cret" in p.read_bytes()
    ]


def test_the_unit_is_valid_and_hardened(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    deploy, unit = Path(__file__).parents[2] / "deploy", tmp_path / "qcdaemon.service"
    unit.write_text((deploy / unit.name).read_text().replace("/opt/qcdaemon/current/bin/qcdaemon", sys.executable))
    verified = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", unit, *deploy.glob("*mount")], capture_output=True
    )
    assert (verified.returncode, verified.stderr) == (0, b"")
    subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True, capture_output=True
    )
