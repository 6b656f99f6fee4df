"""The service as a real process, with things going wrong around it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest

from benchmarks.crashes import crash
from benchmarks.processes import running
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.lab.outgoing.faults import announce_faults
from qcdaemon.lab.outgoing.health import faults, remember_mounts
from qcdaemon.service import workers
from qcdaemon.service.events import Hints
from qcdaemon.service.scoring import Scoring
from tests.conftest import require
from tests.site import Site, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's signals, limits and systemd")


def passes(site, batch, server):
    eventually(lambda: any(subject.startswith(f"PASS: DROPS {batch},") for subject in server.subjects))


def alerts(server):
    return [subject.partition(" /")[0] for subject in server.subjects if subject.startswith(("FAULT", "RECOVERED"))]


@pytest.fixture
def service(site, mail_server):
    site.edit("", mail_server.settings(extra="timeout_seconds = 1"))
    with running(site) as process:
        site.drop("DROPS_FIRST_1")
        passes(site, "FIRST", mail_server)
        yield process
    assert process.returncode == 0


def test_kill_9_loses_and_doubles_nothing(site, qcal, mail_server, tmp_path):
    calm = Site(tmp_path / "calm")
    calm.activate(qcal)
    crash(site, calm, mail_server, kills=8, files=240)


def test_the_folder_vanishes_and_is_replaced(site, service, mail_server):
    site.inbox.rename(old := site.folder / "old")
    eventually(lambda: alerts(mail_server))
    assert not site.records("status")[0]["healthy"]
    shutil.copytree(old, site.inbox)
    site.drop("DROPS_B1_1")
    passes(site, "B1", mail_server)
    eventually(lambda: len(alerts(mail_server)) == 2)
    assert alerts(mail_server) == ["FAULT: folder", "RECOVERED: folder"] and site.batch("FIRST").spectra == 3


def test_slow_pre_sized_and_rewritten_files(site, service, mail_server):
    slow, sized, rewritten = (write_opus(spectrum) for spectrum in site.spectra("DROPS_B1_1"))
    with (
        (site.inbox / "DROPS_B1_1.0").open("wb", buffering=0) as one,
        (site.inbox / "DROPS_B1_1.1").open("wb", buffering=0) as two,
    ):
        two.truncate(len(sized))
        for start in range(0, len(slow), 4000):
            one.write(slow[start : start + 4000])
            two.write(sized[start : start + 4000])
            time.sleep(0.4)  # longer than the quiet period
    shutil.copy(site.inbox / "DROPS_B1_1.0", site.inbox / "DROPS_B1_1.2")
    eventually(lambda: site.lab.db.value("SELECT count(*) FROM file") == 6)
    (site.inbox / "DROPS_B1_1.2").write_bytes(rewritten)
    passes(site, "B1", mail_server)
    assert not site.lab.db.value("SELECT count(*) FROM hold") and site.batch("B1").spectra == 3


def test_lost_events(site, monkeypatch):
    monkeypatch.setattr(Hints, "on_any_event", lambda *_: None)
    with site.serving():
        site.drop("DROPS_B1_1")
        eventually(site.lines)
        (site.inbox / "DROPS_B1_1.0").write_bytes(write_opus(site.spectra("DROPS_B1_1", percent=90)[0]))
        eventually(lambda: site.batch("B1").verdict == "CONFIRM")


def test_a_disk_that_takes_no_more(site, service, mail_server):
    import resource

    eventually(lambda: not site.records("status")[0]["unsent_mail"])
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    site.drop("DROPS_B1_1")
    eventually(lambda: alerts(mail_server))
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    passes(site, "B1", mail_server)
    eventually(lambda: len(alerts(mail_server)) == 2)
    assert alerts(mail_server) == ["FAULT: disk", "RECOVERED: disk"]
    site.command("audit", "verify")


def test_a_mail_server_that_hangs_holds_up_no_verdict(site, service, mail_server):
    mail_server.stop()
    with socket.create_server(("127.0.0.1", mail_server.port)):  # accepts, and never answers
        site.drop("DROPS_B1_1")
        eventually(lambda: "timed out" in str(site.records("status")[0]["problems"]))
        site.drop("DROPS_B2_1")
        eventually(lambda: len(site.lines()) == 3)
    mail_server.start()
    passes(site, "B2", mail_server)
    assert [subject[:14] for subject in mail_server.subjects[1:3]] == ["PASS: DROPS B1", "PASS: DROPS B2"]


def test_a_clock_put_back_delays_no_mail_and_no_incomplete_batch(site, mail_server):
    site.edit("", mail_server.settings())
    site.wait(days=60)
    mail_server.refused_subjects.add("PASS")
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B2_1", replicates=1)
    mail_server.refused_subjects.clear()
    for jump in (timedelta(days=-60), timedelta(hours=9)):
        site.simulator.clock += jump
        site.work()
    assert [subject.partition(",")[0] for subject in mail_server.subjects] == ["PASS: DROPS B1", "INCOMPLETE: DROPS B2"]


def test_one_alert_for_mail_that_keeps_failing_and_none_for_a_blip(site):
    for seconds, found in ((0, 1), (30, 0), (10, 1), (61, 1), (600, 1), (1, 0), (600, 0)):
        site.wait(seconds=seconds)
        announce_faults(site.lab, {"mail": "It is down."} if found else {}, site.now)
    site.work()
    assert site.subjects == ["FAULT: mail", "RECOVERED: mail"]


def test_an_unmounted_share_is_not_taken_for_an_empty_folder(site, monkeypatch):
    assert not faults(site.lab)
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda path: path == site.inbox)
        remember_mounts(site.lab)
    assert "no longer mounted" in faults(site.lab)[f"folder {site.inbox}"]


def test_wrong_settings_leave_the_last_good_ones_in_force(site):
    with site.serving():
        site.config.write_text("[site")
        eventually(lambda: "FAULT: settings" in site.subjects)
        site.drop("DROPS_B1_1")
        eventually(site.lines)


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
    require(shutil.which("systemd-analyze"), "systemd-analyze is not installed")
    deploy, unit = Path(__file__).parents[1] / "deploy", tmp_path / "qcdaemon.service"
    unit.write_text((deploy / unit.name).read_text().replace("/opt/qcdaemon/current/bin/qcdaemon", sys.executable))
    verified = subprocess.run(
        ["systemd-analyze", "verify", "--recursive-errors=no", unit, deploy / "mnt-vertex70.mount"], capture_output=True
    )
    assert (verified.returncode, verified.stderr) == (0, b"")
    subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True, capture_output=True
    )
