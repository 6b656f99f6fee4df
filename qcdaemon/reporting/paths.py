"""Where reports are, below the reports folder."""

import re
from datetime import UTC, datetime

from qcdaemon.records.reports import Topic


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:60].strip("-")


def report_path(test: int, product: str, batch: str, opened: datetime, revision: int) -> str:
    """The test's number keeps names apart that are alike once they are made safe."""
    return (
        f"{opened.astimezone(UTC):%Y-%m}/{safe_name(product).upper()}_{safe_name(batch)}_test{test}_rev{revision}.html"
    )


def record_path(kind: Topic, number: int) -> str:
    """Of a check's report or an upload's."""
    return f"{kind}s/{kind}-{number:05}.html"
