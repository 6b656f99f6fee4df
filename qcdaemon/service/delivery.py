"""Emptying the queues of reports and mail in one go, for commands that then exit."""

import logging
from contextlib import suppress

from filelock import Timeout

from qcdaemon.lab.health import service_lock
from qcdaemon.lab.publishing import publish_pending, write_index
from qcdaemon.lab.site import Lab
from qcdaemon.records.clock import now
from qcdaemon.service.sending import ServerUnreachable, send_pending

log = logging.getLogger(__name__)


def deliver(lab: Lab) -> None:
    """Mail that cannot be sent stays in the outbox."""
    while publish_pending(lab, now()):
        pass
    started = now()  # so that a refused mail does not fall due again within this run
    try:
        while send_pending(lab, started):
            pass
    except ServerUnreachable as error:
        log.warning("%s; the mail is kept for the next run", error)
    write_index(lab)


def deliver_unless_served(lab: Lab) -> None:
    with suppress(Timeout), service_lock(lab).acquire(timeout=0):
        deliver(lab)
