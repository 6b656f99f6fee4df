"""What reports and mails are rendered from."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import tzinfo
from enum import StrEnum

from qcdaemon.records.batches import BatchLine, Reading, Revision, Signature, Test
from qcdaemon.records.calibrations import Envelope, Validation
from qcdaemon.records.spectra import Spectrum


@dataclass(frozen=True)
class Letterhead:
    site: str
    zone: tzinfo
    simulated: bool
    audit_head: str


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
    signatures: tuple[Signature, ...]


class Audience(StrEnum):
    REPORTS = "reports"
    ALERTS = "alerts"
    BOTH = "both"


@dataclass(frozen=True)
class Listing:
    title: str
    headings: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class Notice:
    """A mail that is not about one batch. `tone` is good, caution, bad or plain."""

    word: str
    title: str
    tone: str
    summary: str
    next_step: str = ""
    listings: tuple[Listing, ...] = ()
    audience: Audience = Audience.ALERTS


@dataclass(frozen=True)
class Letter:
    """A mail before it is addressed."""

    subject: str
    text: str
    html: str
    audience: Audience
    attachment: tuple[str, str] | None = None  # file name and HTML
