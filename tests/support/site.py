"""A simulated site for tests, driven one step at a time with a clock of its own."""

import json
import os
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from threading import Thread

import pytest
from click.testing import CliRunner

from qcdaemon.cli import cli
from qcdaemon.demo.simulator import PRODUCTS, Simulator
from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.batches.actions import close_doubts
from qcdaemon.lab.calibrations.activating import activate
from qcdaemon.lab.calibrations.checking import run_checks
from qcdaemon.lab.intake.controls import add_lot
from qcdaemon.lab.intake.holds import held_files
from qcdaemon.lab.intake.references import import_references
from qcdaemon.lab.new_site import create_site
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.accounts import add_account, change_account
from qcdaemon.lab.users.signing import sign, unsigned
from qcdaemon.records.accounts import Role, Signature
from qcdaemon.records.system import now
from qcdaemon.service.delivery import deliver
from qcdaemon.service.running import Service
from qcdaemon.service.scoring import score_all
from qcdaemon.store import accounts, batch_lists, batches, checks, doubts
from tests.support.mail_server import parse

PASSWORD = "a password for tests"
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")


def command(*arguments, code=0, typed=None):
    result = CliRunner().invoke(cli, list(map(str, arguments)), input=typed, catch_exceptions=False)
    assert result.exit_code == code, result.output
    assert "unexpected" not in result.stderr
    return result


def records(*arguments, **options):
    return [json.loads(line) for line in command(*arguments, "--json", **options).stdout.splitlines()]


def eventually(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return outcome


class Site:
    def __init__(self, folder, seed=5):
        """Opens the site in the folder, or makes one there."""
        self.folder, self.inbox = folder, folder / "inbox"
        self.simulator = Simulator(seed, start=now().replace(microsecond=0))
        self.config = folder / "qcdaemon.toml"
        if self.config.exists():
            self.lab = Lab.open(self.config)
        else:
            self._create()

    def _create(self):
        create_site(self.folder, date(2020, 1, 1), simulated=True)
        self.lab = Lab.open(self.config)
        self.edit("quiet_seconds = 0.5", "quiet_seconds = 0.0")
        self.edit(f'timezone = "{self.lab.settings.site.timezone}"', 'timezone = "Europe/Berlin"')

    @property
    def now(self):
        return self.simulator.clock

    def wait(self, **interval):
        self.simulator.clock += timedelta(**interval)

    def edit(self, old, new):
        text = self.config.read_text(encoding="utf-8")
        assert old in text
        self.config.write_text(text.replace(old, new, 1) if old else text + new, encoding="utf-8")
        self.lab.db.close()
        self.lab = Lab.open(self.config)

    def activate(self, qcal, waive=("control",), instrument=None):
        """With the control waived, unless the test is about controls."""
        return activate(self.lab, qcal, "iron.qcal", "iron", unsigned("for a test", self.now), waive, instrument)

    def register_control(self, lot="L1", value="12.5 mg/mL", expires=None):
        add_lot(self.lab, lot, "iron", value, expires, self.signature())

    def control(self, lot="L1", **options):
        return self.measure(f"CONTROL_{lot}_1", **{"solution": PRODUCTS["DROPS"], **options})

    def close_doubts(self, batch=None, investigation=""):
        close_doubts(self.lab, [doubt.id for doubt in self.doubts(batch)], investigation, self.signature())
        self.work()

    def doubts(self, batch=None):
        tests = {line.test for line in self.lines(batch)}
        return [doubt for doubt in doubts.every(self.lab.db, only_open=True) if doubt.test in tests]

    @property
    def last_check(self):
        return next(iter(checks.history(self.lab.db).values()))

    def spectra(self, sample_id, percent=100, replicates=3, solution=None, **changes):
        """Counters go on from the files that the sample already has."""
        solution = solution or self.simulator.lot(
            "SYRUP" if sample_id.upper().startswith("SYRUP") else "DROPS", percent
        )
        start = sum(path.name.startswith(f"{sample_id}.") for path in self.inbox.iterdir())
        measured = self.simulator.measure(sample_id, solution, replicates)
        return [replace(s, source=f"{sample_id}.{start + n}", **changes) for n, s in enumerate(measured)]

    def drop(self, sample_id, *arguments, **options):
        spectra = self.spectra(sample_id, *arguments, **options)
        write_spectra(self.inbox, spectra)
        return spectra

    def measure(self, sample_id, *arguments, **options):
        spectra = self.drop(sample_id, *arguments, **options)
        self.work()
        return spectra

    def rename(self, old, new):
        for path in list(self.inbox.glob(f"{old}.*")):
            path.rename(path.with_name(path.name.replace(old, new)))

    def work(self):
        """What the service does, at the site's own time."""
        score_all(self.lab, lambda: self.now)
        deliver(self.lab, lambda: self.now)

    def wait_for_quiet_files(self):
        """A running service must, as it sees files while they are written."""
        if "quiet_seconds = 0.0" in self.config.read_text(encoding="utf-8"):
            self.edit("quiet_seconds = 0.0", "quiet_seconds = 0.1")

    def upload(self, *rows, header="sample_id,value,unit,dilution", **options):
        """A row is text, or a sample id of drops and its percentage of the label."""
        lines = [row if isinstance(row, str) else f"{row[0]},{row[1] / 20:.4f},mg/L,5000" for row in rows]
        upload = import_references(
            self.lab, "\n".join([header, *lines]).encode(), "aas.csv", "tester", self.now, **options
        )
        self.work()
        return upload

    def pairs(self, series, count=8, percent=99):
        """Measure batches of drops, and upload their true contents."""
        names = [f"DROPS_{series}{number}_1" for number in range(count)]
        for name in names:
            self.drop(name, percent)
        self.work()
        self.upload(*((name, percent) for name in names))

    def check(self):
        (check,) = run_checks(self.lab, "tester", self.now).values()
        self.work()
        return check

    def add_accounts(self):
        """One for each role, named after it."""
        for role in reversed(Role):
            self.add_account(role, f"The {role}", role)

    def add_account(self, user, name, role):
        """Signed without the cost of checking passwords, and with its owner's own."""
        if not accounts.every(self.lab.db):
            add_account(self.lab, user, name, role, PASSWORD, self.signature())
            return
        admin = Signature("admin", "The admin", Role.ADMIN, True, self.now, "for a test")
        add_account(self.lab, user, name, role, PASSWORD, admin)
        change_account(self.lab, user, replace(admin, user=user), password=PASSWORD)

    def signature(self, user="qa", reason="for a test"):
        return sign(self.lab, user, PASSWORD, reason, self.now)

    def signed(self, user, *arguments, **options):
        return self.command(*arguments, "--user", user, "--reason", "for a test", typed=f"{PASSWORD}\n", **options)

    def seen(self, batch):
        return batches.latest_revision(self.lab.db, self.batch(batch).test).id

    def readings(self, batch):
        return batches.readings(self.lab.db, self.batch(batch).test)

    def lines(self, batch=None):
        return [
            line for line in batch_lists.lines(self.lab.db, batch_lists.Search())[::-1] if batch in (None, line.batch)
        ]

    def batch(self, batch):
        (line,) = self.lines(batch)
        return line

    def judgement(self, batch):
        return batches.latest_revision(self.lab.db, self.batch(batch).test).judgement

    def report(self, batch):
        revision = self.batch(batch).revision
        (path,) = (self.folder / "reports").glob(f"*/*_test{self.batch(batch).test}_rev{revision}.html")
        return path

    @property
    def held(self):
        return {hold.path: hold.cause for hold in held_files(self.lab)}

    @property
    def mails(self):
        return [parse(path.read_bytes()) for path in sorted((self.folder / "reports" / "mail").glob("*.eml"))]

    @property
    def subjects(self):
        return [mail["Subject"].removesuffix(" [simulated]") for mail in self.mails]

    def command(self, *arguments, **options):
        return command(*arguments, "--config", self.config, **options)

    def records(self, *arguments, **options):
        return records(*arguments, "--config", self.config, **options)

    @contextmanager
    def serving(self):
        self.wait_for_quiet_files()
        service = Service(self.config)
        thread = Thread(target=service.run)
        thread.start()
        try:
            assert service.ready.wait(20)
            yield service
        finally:
            service.stop()
            thread.join()
