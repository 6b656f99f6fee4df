"""The service as a real process, with things going wrong around it."""

import shutil
import socket
import sys
import time
from threading import Event

import pytest

from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.lab.outgoing.faults import announce_faults, announced_faults
from qcdaemon.lab.outgoing.health import problems
from qcdaemon.service.events import Hints
from tests.support.crashes import crash, crash_in_migration
from tests.support.processes import running
from tests.support.site import Site, eventually


def passes(site, batch, server):
    eventually(lambda: any(subject.startswith(f"PASS: DROPS {batch},") for subject in server.subjects))


def alerts(server):
    return [" ".join(subject.split()[:2]) for subject in server.subjects if subject.startswith(("FAULT", "RECOVERED"))]


@pytest.fixture
def service(site, mail_server):
    site.edit("", mail_server.settings(extra="timeout_seconds = 1"))
    with running(site) as process:
        site.drop("DROPS_FIRST_1")
        passes(site, "FIRST", mail_server)
        yield process
    assert process.returncode == 0


def test_kill_9_loses_and_doubles_nothing(bare_site, qcal, mail_server, tmp_path):
    crash(bare_site, Site(tmp_path / "calm"), qcal, mail_server, kills=6, files=120)


def test_kill_9_during_a_migration_loses_nothing(tmp_path):
    assert crash_in_migration(tmp_path, kills=2)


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


@pytest.mark.skipif(sys.platform != "linux", reason="this uses Linux's limit on a file's size")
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
    site.wait(days=-60)
    site.work()
    assert {subject.partition(",")[0] for subject in mail_server.subjects} == {"PASS: DROPS B1", "INCOMPLETE: DROPS B2"}


def test_wrong_settings_leave_the_last_good_ones_in_force(site):
    with site.serving():
        site.config.write_text("[site")
        eventually(lambda: "FAULT: settings" in site.subjects)
        site.drop("DROPS_B1_1")
        eventually(site.lines)


def test_a_failed_backup_has_not_recovered_until_one_is_made(site, monkeypatch):
    may_end = Event()
    announce_faults(site.lab, {"backup": "The scheduled backup failed: no space."}, site.now)
    monkeypatch.setattr("qcdaemon.service.running.back_up_if_due", lambda *_: may_end.wait(20))
    monkeypatch.setattr("qcdaemon.service.running.FAULT_GRACE_SECONDS", 0)
    with site.serving():
        eventually(lambda: "backup" in problems(site.lab, site.now))
        assert "backup" in announced_faults(site.lab)
        may_end.set()
        eventually(lambda: not announced_faults(site.lab))
