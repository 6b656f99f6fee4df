"""The time, for the outermost layers to pass inward."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
