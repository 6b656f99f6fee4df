"""What reports and mails are rendered from."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, tzinfo
from enum import StrEnum
from typing import NamedTuple

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import BatchLine, Reading, Revision, Test
from qcdaemon.records.calibrations import Envelope, Validation
from qcdaemon.records.controls import Run
from qcdaemon.records.doubts import Doubt
from qcdaemon.records.spectra import Array, Spectrum


@dataclass(frozen=True)
class Letterhead:
    site: str
    zone: tzinfo
    simulated: bool
    audit_head: str
    small_lab: bool = False


@dataclass(frozen=True)
class Happening:
    """A line of a batch's history."""

    entry: int  # in the audit trail
    at: datetime
    text: str
    signature: SignedAction | None = None
    other_test: int | None = None  # its number among the batch's tests


@dataclass(frozen=True, eq=False)
class Residuals:
    """What the calibration cannot explain in a batch's spectra that have a high residual."""

    x: Array
    spectra: Array  # (n, p), NaN where no guard looks
    cause: str  # of the largest


@dataclass(frozen=True)
class BatchReport:
    test: Test
    revision: Revision
    test_number: int
    readings: tuple[Reading, ...]
    spectra: tuple[Spectrum, ...]  # as absorbance on the envelope's axis, one for each reading
    validation: Validation
    envelope: Envelope
    recent: tuple[BatchLine, ...]
    history: tuple[Happening, ...]  # oldest first
    runs: tuple[Run, ...]  # that vouch for its spectra
    residuals: Residuals | None
    doubts: tuple[Doubt, ...]
    next_step: str


class Topic(StrEnum):
    """The kind of record that a report or a mail is about."""

    BATCH = "batch"
    CHECK = "check"
    UPLOAD = "upload"
    NOTICE = "notice"


class Tone(StrEnum):
    GOOD = "good"
    PLAIN = "plain"
    CAUTION = "caution"
    BAD = "bad"


class Audience(StrEnum):
    REPORTS = "reports"
    ALERTS = "alerts"
    BOTH = "both"


@dataclass(frozen=True)
class Listing:
    title: str
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    links: tuple[str, ...] = ()  # if any, one for each row's first cell


@dataclass(frozen=True)
class Notice:
    """A mail that is not about one batch."""

    word: str
    title: str
    tone: Tone
    summary: str
    next_step: str = ""
    listings: tuple[Listing, ...] = ()
    audience: Audience = Audience.ALERTS
    also_to: tuple[str, ...] = ()  # addresses, whatever the settings say


class Attachment(NamedTuple):
    name: str  # ends in .html or .pdf
    data: bytes


@dataclass(frozen=True)
class Letter:
    """A mail before it is addressed."""

    subject: str
    text: str
    html: str
    audience: Audience
    attachment: Attachment | None = None
    alert: bool = False  # a person should acknowledge it


@dataclass(frozen=True)
class MailLine:
    id: int
    at: datetime
    kind: Topic
    record: int
    subject: str
    alert: bool
    test: int | None
    waiting: bool
    error: str | None
    delivered_to: str | None
    acknowledged: str | None


@dataclass(frozen=True)
class AuditEntry:
    id: int
    at: datetime
    actor: str
    action: str
    subject: str
    detail: str
    hash: str
