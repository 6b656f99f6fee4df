"""The service: workers that share nothing but the database, so that none can hold up another's work."""

import logging
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from threading import Event

from threadpoolctl import threadpool_limits

from qcdaemon.config import load_settings
from qcdaemon.lab.folders import disk_fault
from qcdaemon.lab.locking import only_instance
from qcdaemon.lab.outgoing.faults import announce_faults, announced_faults, fault_notice
from qcdaemon.lab.outgoing.health import DISK, Problems, faults, remember_service_faults
from qcdaemon.lab.outgoing.lims import hand_on_pending, lims_fault
from qcdaemon.lab.outgoing.publishing import publish_pending, write_index
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal, is_disk_error
from qcdaemon.records.system import now
from qcdaemon.service.building import build_requested
from qcdaemon.service.delivery import deliver
from qcdaemon.service.journal import notify
from qcdaemon.service.schedule import back_up_if_due, run_due
from qcdaemon.service.scoring import Scoring, score_all
from qcdaemon.service.sending import send_at_once, send_pending
from qcdaemon.service.smtp import LoginRefused
from qcdaemon.service.workers import Steps, Worker
from qcdaemon.store import outbox, queues

log = logging.getLogger(__name__)
IDLE_SECONDS = 1.0
SCHEDULE_SECONDS = 5.0
FAULT_GRACE_SECONDS = 3.0
RETRY_REPORTS_SECONDS = 20.0
RETRY_LIMS_SECONDS = 5.0
RETRY_BACKUP_SECONDS = 600.0
INDEX_PACE = 20  # the index waits this many times as long as it took to write
STOP_SECONDS = 10.0
TELL_AGAIN_SECONDS = 900.0
_MAY_STALL = ("backup", "LIMS delivery", "mail")  # on a share or a server that hangs, which a restart would not fix


def run_once(config: Path) -> None:
    """Do all that is pending, waiting out the quiet period."""
    with Lab.open(config) as lab, only_instance(lab.settings.site.data), threadpool_limits(1):
        folder_faults = score_all(lab) | _disk_faults(lab)
        run_due(lab, now())
        queues.retry_publishing(lab.db)
        outbox.retry_all_mail(lab.db)
        deliver(lab)
        remember_service_faults(lab, folder_faults)
        announce_faults(lab, folder_faults | faults(lab), now())
        if queues.to_publish(lab.db, 1):
            deliver(lab)
        back_up_if_due(lab, config, now())


class Service:
    def __init__(self, config: Path) -> None:
        self._config = config
        self._config_stamp = _stamp(config)
        self.settings = load_settings(config)
        self.ready = Event()
        self.console_is_up = Event()
        self._stopping = Event()
        self._not_scoring = Event()
        work: dict[str, Callable[[Lab], Steps]] = {
            "scoring": self._score,
            "publishing": self._publish,
            "mail": self._send,
            "console": self._host,
            "LIMS delivery": self._hand_on,
            "backup": self._back_up,
            "monitoring": self._monitor,
            "building": partial(build_requested, config=config),
        }
        self._workers = {
            name: Worker(name, steps, lambda: self.settings, self._stopping, name != "console")
            for name, steps in work.items()
        }
        self._faults: dict[str, Problems] = {}  # that only the service can see, by where they were found
        self._told_directly: Problems = {}
        self._next_telling = float("-inf")

    def stop(self) -> None:
        self._stopping.set()
        for worker in self._workers.values():
            worker.wake.set()

    def run(self) -> None:
        """Until `stop` is called. systemd's watchdog is fed only while no worker is stuck."""
        with Lab(self.settings) as lab, only_instance(self.settings.site.data), threadpool_limits(1):
            if cause := announced_faults(lab).get("backup"):
                self._faults["backup"] = {"backup": cause}  # until the next try ends, which may take hours
            for worker in self._workers.values():
                worker.start()
            log.info("watching %s", ", ".join(map(str, lab.settings.watched_folders)))
            notify("READY=1")
            self.ready.set()
            while not self._stopping.wait(IDLE_SECONDS):
                self._reload()
                if not any(worker.is_stalled for name, worker in self._workers.items() if name not in _MAY_STALL):
                    notify("WATCHDOG=1")
            notify("STOPPING=1")
            deadline = time.monotonic() + STOP_SECONDS  # all work is transactional, so a step can be abandoned
            for worker in self._workers.values():
                worker.join(max(0, deadline - time.monotonic()))
            with suppress(sqlite3.Error):
                remember_service_faults(lab, {})
            log.info("stopped")

    def _score(self, lab: Lab) -> Steps:
        next_schedule = float("-inf")
        with closing(Scoring(lab, self._workers["scoring"].wake)) as scoring:
            while True:
                self._not_scoring.clear()
                try:
                    while scoring.step():
                        self._faults["folders"] = scoring.faults()
                        yield 0
                finally:
                    self._not_scoring.set()
                if time.monotonic() > next_schedule and not scoring.is_waiting():
                    run_due(lab, now())  # after what has arrived is in, so that a check sees the latest results
                    next_schedule = time.monotonic() + SCHEDULE_SECONDS
                self._faults["folders"] = scoring.faults()
                self._workers["publishing"].wake.set()
                time.sleep(0.02)  # lets a burst of events gather
                yield min(scoring.pause(), IDLE_SECONDS)

    def _publish(self, lab: Lab) -> Steps:
        next_retry = next_index = float("-inf")
        while True:
            self._not_scoring.wait(IDLE_SECONDS)  # rendering would compete with scoring for the interpreter
            if time.monotonic() > next_retry:
                queues.retry_publishing(lab.db)
                self._faults["reports"] = _disk_faults(lab)
                next_retry = time.monotonic() + RETRY_REPORTS_SECONDS
            if publish_pending(lab, now()):
                self._workers["mail"].wake.set()
                self._workers["LIMS delivery"].wake.set()
                next_index = max(next_index, time.monotonic() + 0.2)  # the mail goes first
                yield 0
                continue
            if (started := time.monotonic()) > next_index:
                write_index(lab)
                next_index = started + INDEX_PACE * (time.monotonic() - started)
            yield IDLE_SECONDS

    def _send(self, lab: Lab) -> Steps:
        outbox.retry_all_mail(lab.db)
        while True:
            yield 0 if send_pending(lab, now()) else IDLE_SECONDS

    def _hand_on(self, lab: Lab) -> Steps:
        while True:
            if hand_on_pending(lab, now()):
                yield 0
            else:
                yield RETRY_LIMS_SECONDS if lims_fault(lab) else IDLE_SECONDS

    def _host(self, lab: Lab) -> Steps:
        with ExitStack() as stack:
            if lab.settings.console:
                from qcdaemon.service.hosting import hosted  # only a site with a console pays for Flask

                stack.enter_context(hosted(lab.requested))
                self.console_is_up.set()
            while True:
                yield IDLE_SECONDS

    def _back_up(self, lab: Lab) -> Steps:
        next_try = float("-inf")
        while True:
            if time.monotonic() > next_try:
                try:
                    back_up_if_due(lab, self._config, now(), self._workers["backup"].note_progress)
                    self._faults["backup"] = {}
                except (Refusal, OSError) as error:
                    self._faults["backup"] = {"backup": f"The scheduled backup failed: {error}"}
                    next_try = time.monotonic() + RETRY_BACKUP_SECONDS
            yield SCHEDULE_SECONDS

    def _monitor(self, lab: Lab) -> Steps:
        while "folders" not in self._faults and not self._workers["scoring"].error:
            yield 0.1  # a fault from before the start must not seem to have ended
        while True:
            own = self._own_faults()
            found = own | faults(lab)
            try:
                remember_service_faults(lab, own)
                announce_faults(lab, found, now(), FAULT_GRACE_SECONDS, self._told_directly)
                self._told_directly = {}
            except sqlite3.OperationalError:
                self._tell_directly(lab, found)
            yield 2 * IDLE_SECONDS

    def _own_faults(self) -> Problems:
        own = {what: cause for found in list(self._faults.values()) for what, cause in found.items()}
        for name, worker in self._workers.items():
            if name == "mail" and not worker.is_stalled:
                continue  # the outbox shows its faults
            if error := worker.error:
                what = DISK if is_disk_error(error) else name
                own[what] = f"The service's {name} fails: {error}. Check the disk and the log."
            elif worker.is_stalled:
                own[name] = f"The service's {name} fails: it is stuck. Check the disk and the log."
        return own

    def _tell_directly(self, lab: Lab, found: Problems) -> None:
        """With a full disk, the outbox cannot hold the alert that says so."""
        for what in found.keys() - self._told_directly.keys() - announced_faults(lab).keys():
            if time.monotonic() < self._next_telling:
                return
            try:
                send_at_once(lab, fault_notice(what, found[what]), now())
                self._told_directly[what] = found[what]
            except LoginRefused:
                self._next_telling = time.monotonic() + TELL_AGAIN_SECONDS
            except (Refusal, OSError):
                continue

    def _reload(self) -> None:
        """Apply changed settings. Wrong ones leave the last good ones in force."""
        if (stamp := _stamp(self._config)) == self._config_stamp:
            return
        self._config_stamp = stamp
        try:
            settings = load_settings(self._config)
            if settings.site.data != self.settings.site.data:
                raise Refusal(f"{self._config}: site.data changes only at a restart.")
            self.settings, self._faults["settings"] = settings, {}
            log.info("the settings were reloaded")
        except (Refusal, OSError) as error:
            self._faults["settings"] = {"settings": f"{error} The last good settings stay in force."}
            log.error("%s", self._faults["settings"]["settings"])


def _disk_faults(lab: Lab) -> Problems:
    cause = disk_fault(lab.settings.site.reports)
    return {DISK: cause} if cause else {}


def _stamp(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None
