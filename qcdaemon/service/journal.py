"""Log lines fit for the systemd journal, or for a terminal."""

import logging
import os

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _OneLine(logging.Formatter):
    """A file's name cannot forge a line. The journal adds the time itself, and reads `<n>` as the priority."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        text = "".join(letter if letter.isprintable() else " " for letter in record.message)
        if "JOURNAL_STREAM" in os.environ:
            return f"<{_PRIORITIES.get(record.levelno, 6)}>{text}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname:7} {text}"


def start_logging(verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("qcdaemon").setLevel(logging.DEBUG if verbose else logging.INFO)
