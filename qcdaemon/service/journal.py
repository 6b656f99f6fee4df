"""What systemd hears: log lines fit for the journal (or a terminal), and its notifications."""

import logging
import os
import socket
import sys
from contextlib import suppress

from qcdaemon.records.words import printable

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _OneLine(logging.Formatter):
    """A file's name cannot forge a line. The journal adds the time itself, and reads `<n>` as the priority."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        if "JOURNAL_STREAM" in os.environ:
            return f"<{_PRIORITIES.get(record.levelno, 6)}>{printable(record.message)}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:7} {printable(record.message)}"


def start_logging(verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("qcdaemon").setLevel(logging.DEBUG if verbose else logging.INFO)


def notify(state: str) -> None:
    """sd_notify(3). An address that starts with @ is in the abstract namespace."""
    if sys.platform != "win32" and (address := os.environ.get("NOTIFY_SOCKET")):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(state.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if address[0] == "@" else address)
