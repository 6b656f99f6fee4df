"""Work is done in groups for speed, yet one bad item must never block the rest."""

import logging
import sqlite3
from collections.abc import Callable, Sequence
from typing import TypeVar

from qcdaemon.records.errors import is_expected

log = logging.getLogger(__name__)
T = TypeVar("T")


def run_in_bulk(transaction: Callable[[Sequence[T]], None], items: Sequence[T]) -> list[tuple[T, Exception]]:
    """Run the transaction on all items; if it fails, on each half, and so on. Returns those that fail alone."""
    try:
        transaction(items)
    except sqlite3.OperationalError:
        raise  # the disk or a lock, and no fault of any item
    except Exception as error:
        if len(items) <= 1:
            log.error("one item of a group failed: %s", error, exc_info=not is_expected(error))
            return [(item, error) for item in items]
        return run_in_bulk(transaction, items[: len(items) // 2]) + run_in_bulk(transaction, items[len(items) // 2 :])
    return []
