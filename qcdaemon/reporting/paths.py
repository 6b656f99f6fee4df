"""The names of files: reports below the reports folder, downloads, and those for the LIMS."""

import re
from datetime import UTC, datetime

from qcdaemon.records.descriptions import Description
from qcdaemon.records.reports import Topic


def safe_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:60].strip("-")


def report_path(test: int, product: str, batch: str, opened: datetime, revision: int) -> str:
    """The test's id keeps names apart that are alike once they are made safe."""
    return (
        f"{opened.astimezone(UTC):%Y-%m}/{safe_name(product).upper()}_{safe_name(batch)}_test{test}_rev{revision}.html"
    )


def revision_name(product: str, batch: str, test_number: int, revision: int) -> str:
    return f"{safe_name(product).upper()}_{safe_name(batch)}_test{test_number}_rev{revision}"


def lims_name(description: Description) -> str:
    """The hash keeps apart revisions that have the same numbers, as they can after a restore."""
    name = revision_name(description.product, description.batch, description.test, description.revision)
    return f"{name}_{description.audit_hash[:12]}"


def record_path(kind: Topic, number: int) -> str:
    """Of a check's report or an upload's."""
    return f"{kind}s/{kind}-{number:05}.html"
