"""Tests as lists show them, and searches among them."""

import json
from dataclasses import dataclass
from datetime import datetime

from qcdaemon.records.batches import BatchLine, Verdict
from qcdaemon.records.spectra import id_key
from qcdaemon.store.batches import CURRENT_JUDGEMENT
from qcdaemon.store.database import Database, stamp
from qcdaemon.store.reviews import AWAITS_REVIEW
from qcdaemon.store.searching import Condition, all_of, contains_all

_LINES_AT_ONCE = 5000  # a long read would hold up the service's writes
EVER_OOS = "EXISTS (SELECT 1 FROM judgement WHERE test = t.id AND verdict = 'OOS')"


@dataclass(frozen=True)
class Search:
    text: str = ""
    product: str = ""
    verdict: str = ""
    start: datetime | None = None
    end: datetime | None = None  # exclusive
    unsettled: bool = False
    batch: str = ""  # whole, where each word of `text` is any part
    ever_oos: bool = False
    awaits_review: bool = False


def lines(db: Database, search: Search, limit: int = -1, offset: int = 0) -> list[BatchLine]:
    """Latest first."""
    conditions = {
        "t.batch = ?": id_key(search.batch),
        "t.product = ?": id_key(search.product),
        "j.verdict = ?": search.verdict.upper(),
        "json_extract(j.detail, '$.settled') != ?": search.unsettled,
        "t.opened >= ?": search.start and stamp(search.start),
        "t.opened < ?": search.end and stamp(search.end),
        f"{EVER_OOS} = ?": search.ever_oos,
        f"({AWAITS_REVIEW}) = ?": search.awaits_review,
    }
    given: list[Condition] = [(condition, [value]) for condition, value in conditions.items() if value]
    where, values = all_of([*given, contains_all("t.product || ' ' || t.batch", id_key(search.text))])
    sql = f"""SELECT t.id, j.code, t.label, t.opened, j.verdict, j.result, j.unit, j.spectra, j.revision, j.doubts
              FROM test t CROSS JOIN judgement j ON j.test = t.id AND {CURRENT_JUDGEMENT}
              WHERE (t.opened, t.id) < (?, ?) AND {where} ORDER BY t.opened DESC, t.id DESC LIMIT ? OFFSET ?"""
    rows = db.rows(sql, "z", 0, *values, _LINES_AT_ONCE if limit < 0 else limit, offset)
    found = list(rows)
    while limit < 0 and len(rows) == _LINES_AT_ONCE:
        rows = db.rows(sql, rows[-1]["opened"], rows[-1]["id"], *values, _LINES_AT_ONCE, 0)
        found += rows
    return [_line(*row) for row in found]


def _line(
    test: int,
    code: str,
    label: str,
    opened: str,
    verdict: str,
    result: str | None,
    unit: str,
    spectra: int,
    revision: int,
    doubts: str | None,
) -> BatchLine:
    numbers = tuple(json.loads(doubts)) if doubts else ()
    return BatchLine(
        test, code, label, datetime.fromisoformat(opened), Verdict(verdict), result, unit, spectra, revision, numbers
    )
