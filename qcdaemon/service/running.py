"""The service's threads. Each repeats one step against the database, so none can hold up another's work."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from threading import Event, Thread

from filelock import Timeout
from threadpoolctl import threadpool_limits

from qcdaemon.config import Settings, load_settings
from qcdaemon.lab.health import service_lock
from qcdaemon.lab.publishing import publish_pending, write_index
from qcdaemon.lab.site import Lab
from qcdaemon.records.clock import now
from qcdaemon.records.errors import Refusal
from qcdaemon.service.delivery import deliver
from qcdaemon.service.schedule import run_due
from qcdaemon.service.scoring import Scoring
from qcdaemon.service.sending import send_pending
from qcdaemon.store import queues

log = logging.getLogger(__name__)
IDLE_SECONDS = 1.0
LONGEST_BACKOFF = 30.0
RETRY_REPORTS_SECONDS = 20.0
INDEX_SECONDS = 2.0
SCHEDULE_SECONDS = 5.0


def run_once(config: Path) -> None:
    """Do all that is pending, waiting out the quiet period. Mail that cannot be sent stays in the outbox."""
    with Lab.open(config) as lab, _only_instance(lab), threadpool_limits(1), closing(Scoring(lab)) as scoring:
        while (more := scoring.step()) or scoring.is_waiting():
            time.sleep(0 if more else scoring.pause())
        queues.retry_publishing(lab.db)
        queues.retry_all_mail(lab.db)
        run_due(lab, now())
        deliver(lab)


class Service:
    def __init__(self, config: Path) -> None:
        self._config, self._config_stamp = config, _stamp(config)
        self.settings = load_settings(config)
        self._stopping, self._not_scoring = Event(), Event()
        self._wake = {name: Event() for name in ("scoring", "publishing", "sending", "console")}
        self.ready, self.console_is_up = Event(), Event()

    def stop(self) -> None:
        self._stopping.set()
        for wake in self._wake.values():
            wake.set()

    def run(self) -> None:
        """Until `stop` is called."""
        with Lab(self.settings) as lab, _only_instance(lab), threadpool_limits(1):
            queues.retry_all_mail(lab.db)
            work = {"scoring": self._score, "publishing": self._publish, "sending": self._send, "console": self._host}
            threads = [Thread(target=self._keep_at, args=job, name=job[0], daemon=True) for job in work.items()]
            for thread in threads:
                thread.start()
            log.info("watching %s", ", ".join(map(str, self.settings.watched_folders)))
            self.ready.set()
            while not self._stopping.wait(IDLE_SECONDS):
                self._reload(lab)
            for thread in threads:
                thread.join(timeout=10)  # all work is transactional, so a step that hangs can be abandoned
            log.info("stopped")

    def _keep_at(self, name: str, work: Callable[[Lab], Iterator[float]]) -> None:
        """`work` yields a pause after each step. It starts afresh after any error, or a change of settings."""
        backoff, wake = 0.0, self._wake[name]
        while not self._stopping.is_set():
            try:
                with Lab(self.settings) as lab, closing(work(lab)) as steps:  # type: ignore[type-var]
                    for pause in steps:
                        backoff = 0
                        wake.wait(pause)
                        wake.clear()
                        if self._stopping.is_set() or lab.settings is not self.settings:
                            break
            except Exception as error:
                backoff = min(2 * backoff or 1, LONGEST_BACKOFF)
                log.error("%s failed, and is tried again in %.0f s: %s", name, backoff, error)
                log.debug("where it failed", exc_info=True)
                self._stopping.wait(backoff)

    def _score(self, lab: Lab) -> Iterator[float]:
        next_schedule = float("-inf")
        with closing(Scoring(lab, self._wake["scoring"])) as scoring:
            while True:
                self._not_scoring.clear()
                try:
                    while scoring.step() and not self._stopping.is_set():
                        pass
                finally:
                    self._not_scoring.set()
                if time.monotonic() > next_schedule and not scoring.is_waiting():
                    run_due(lab, now())  # after what has arrived is in, so that a check sees the latest results
                    next_schedule = time.monotonic() + SCHEDULE_SECONDS
                self._wake["publishing"].set()
                time.sleep(0.02)  # lets a burst of events gather
                yield min(scoring.pause(), IDLE_SECONDS)

    def _publish(self, lab: Lab) -> Iterator[float]:
        retried = indexed = float("-inf")
        while True:
            self._not_scoring.wait(IDLE_SECONDS)  # rendering would compete with scoring for the interpreter
            if time.monotonic() - retried > RETRY_REPORTS_SECONDS:
                queues.retry_publishing(lab.db)
                retried = time.monotonic()
            if publish_pending(lab, now()):
                self._wake["sending"].set()
                yield 0
                continue
            yield IDLE_SECONDS
            if time.monotonic() - indexed > INDEX_SECONDS and not queues.to_publish(lab.db, 1):
                indexed = time.monotonic()
                write_index(lab)

    def _send(self, lab: Lab) -> Iterator[float]:
        while True:
            yield 0 if send_pending(lab, now()) else IDLE_SECONDS

    def _host(self, lab: Lab) -> Iterator[float]:
        with ExitStack() as stack:
            if lab.settings.console:
                from qcdaemon.service.hosting import hosted  # only a site with a console pays for Flask

                stack.enter_context(hosted(lab.settings))
                self.console_is_up.set()
            while True:
                yield IDLE_SECONDS

    def _reload(self, lab: Lab) -> None:
        """Take up changed settings. Wrong ones leave the last good ones in force."""
        if (stamp := _stamp(self._config)) == self._config_stamp:
            return
        self._config_stamp = stamp
        try:
            self.settings = _reloaded(self._config, self.settings)
            log.info("the settings were reloaded")
        except (Refusal, OSError) as error:
            log.error("%s\nThe last good settings stay in force.", error)


def _reloaded(config: Path, old: Settings) -> Settings:
    new = load_settings(config)
    if new.site.data != old.site.data:
        raise Refusal(f"{config}: site.data changes only at a restart.")
    return new


def _stamp(path: Path) -> int | None:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return None


@contextmanager
def _only_instance(lab: Lab) -> Iterator[None]:
    lock = service_lock(lab)
    try:
        lock.acquire(timeout=1)  # `status` holds it for an instant
    except Timeout:
        raise Refusal(f"{lab.settings.site.data}: another qcdaemon is serving this site. Stop it first.") from None
    try:
        yield
    finally:
        lock.release()
