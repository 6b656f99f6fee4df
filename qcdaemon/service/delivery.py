"""Emptying the queues of reports, mail and LIMS files in one go, for commands that then exit."""

import logging
from contextlib import suppress

from qcdaemon.lab.locking import AlreadyServed, only_instance
from qcdaemon.lab.outgoing.lims import hand_on_pending
from qcdaemon.lab.outgoing.publishing import publish_all
from qcdaemon.lab.site import Lab
from qcdaemon.records.system import Clock, now
from qcdaemon.service.sending import send_pending
from qcdaemon.service.smtp import ServerUnreachable

log = logging.getLogger(__name__)


def deliver(lab: Lab, clock: Clock = now) -> None:
    """Mail that cannot be sent stays in the outbox."""
    publish_all(lab, clock())
    started = clock()  # so that a refused mail does not fall due again within this run
    try:
        while send_pending(lab, started):
            pass
    except ServerUnreachable as error:
        log.warning("%s; the mail is kept for the next run", error)
    while hand_on_pending(lab, clock()):  # last, so that a share that hangs holds up no mail
        pass


def deliver_unless_served(lab: Lab) -> None:
    with suppress(AlreadyServed), only_instance(lab.settings.site.data, wait=0):
        deliver(lab)
