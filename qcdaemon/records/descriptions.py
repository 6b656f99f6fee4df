"""A revision as other systems get it."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from qcdaemon.records.batches import Verdict


class Description(NamedTuple):
    """A row of an export, or a LIMS file. Other systems read these names in this order: add only at the end."""

    product: str
    batch: str
    test: int  # its number within the batch
    measured: datetime
    verdict: Verdict
    result: Decimal | None
    unit: str
    spectra: int
    revision: int
    issued: datetime | None  # None if the test has no report yet
    uncertainty: Decimal | None
    lower_limit: Decimal
    upper_limit: Decimal
    basis: str
    method: str | None  # that gave the result
    settled: bool
    analyst: tuple[str, ...]
    instrument: tuple[str, ...]
    calibration: str
    calibration_digest: str
    control: tuple[str, ...]
    doubts: tuple[int, ...]  # that are open
    reasons: tuple[str, ...]
    reviewed_by: str | None
    reviewed_at: datetime | None
    superseded: bool  # a later revision has been issued
    simulated: bool
    restored: datetime | None  # when the records were last restored before it was judged
    audit_hash: str  # of the entry that sealed it. Unlike its numbers, no restore gives this to another revision.
