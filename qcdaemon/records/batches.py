"""Products, batches and verdicts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.checks import CalibrationStatus
from qcdaemon.records.controls import CONTROL, Proof, Spectrometer
from qcdaemon.records.plans import STANDARD
from qcdaemon.records.references import AAS
from qcdaemon.records.spectra import Prediction, id_key, serial_of, time_of


class Verdict(StrEnum):
    OOS = "OOS"
    INVALID = "INVALID"
    INCOMPLETE = "INCOMPLETE"
    CONFIRM = "CONFIRM"
    PASS = "PASS"
    WITHDRAWN = "WITHDRAWN"

    @property
    def is_closed(self) -> bool:
        return self in (Verdict.PASS, Verdict.WITHDRAWN)


@dataclass(frozen=True)
class Specification:
    """A product's settings, as a batch keeps them."""

    code: str
    name: str
    calibration: str
    label_claim: str
    basis: str
    dilution: float
    limits: tuple[str, str]
    samples: int = 1
    replicates: int = 3
    rsd_percent: float = 2.0
    retest_days: float = 7.0


@dataclass(frozen=True)
class SampleName:
    """What a file's name says. Product and batch are as typed."""

    product: str
    batch: str
    sample: int

    @property
    def key(self) -> tuple[str, str]:
        return id_key(self.product), id_key(self.batch)

    @property
    def is_control(self) -> bool:
        """Its `batch` is then the lot."""
        return id_key(self.product) == CONTROL

    @property
    def is_standard(self) -> bool:
        """Its `batch` is then its name in its plan."""
        return self.product == STANDARD

    def is_same_kind(self, other: SampleName) -> bool:
        """Both are controls, or both standards. A slip between two such is fixed by renaming the file."""
        return (self.is_control and other.is_control) or (self.is_standard and other.is_standard)

    @property
    def text(self) -> str:
        return self.batch if self.is_standard else f"{self.product} {self.batch}"


@dataclass(frozen=True)
class Reading:
    """A scored measurement."""

    id: int
    sample: int
    acquired: datetime
    prediction: Prediction
    measurement: str = ""
    instrument: str = ""
    file: str = ""
    sha256: str = ""
    operator: str = ""
    invalidated: bool = False
    settled: bool = False  # the batch was settled by AAS after it was measured
    first_entry: int = 0  # in the audit trail: when its file was taken in
    arrived: datetime | None = None
    recorded_as: str | None = None  # the sample name inside its file, if that is another batch's

    @property
    def spectrometer(self) -> Spectrometer:
        return Spectrometer(self.instrument, serial_of(self.measurement))


class Use(StrEnum):
    """What a judgement made of a spectrum. The values are stored, so they never change; `text` is what people read."""

    USED = "used"
    WAITING = "waiting"
    SPARE = "spare"
    FLAGGED = "flagged"
    INVALIDATED = "invalidated"
    SETTLED = "settled"
    NOT_VOUCHED = "not_vouched"

    @property
    def text(self) -> str:
        return _USE_TEXTS[self]


_USE_TEXTS = {
    Use.USED: "used",
    Use.WAITING: "waiting for its replicates",
    Use.SPARE: "not needed",
    Use.FLAGGED: "flagged",
    Use.INVALIDATED: "invalidated",
    Use.SETTLED: "replaced by AAS",
    Use.NOT_VOUCHED: "not used: no control vouches for it",
}


@dataclass(frozen=True)
class Result:
    """A reportable value, in the unit of the product's limits."""

    value: float
    text: str  # rounded
    uncertainty: float | None
    by_aas: bool = False  # it is a reference result, by whatever method
    method: str | None = None  # that a reference result names

    @property
    def method_name(self) -> str:
        if not self.by_aas:
            return "FTIR"
        return self.method or AAS


def methods_of(references: Iterable[Result]) -> str:
    """Such as "titration", or "AAS and titration". With no results, the usual method."""
    return " and ".join(dict.fromkeys(reference.method_name for reference in references)) or AAS


@dataclass(frozen=True)
class SampleJudgement:
    number: int
    received: int  # unflagged spectra
    result: Result | None
    rsd_percent: float | None


@dataclass(frozen=True)
class Judgement:
    """`result` is that of the sample nearest to, or farthest beyond, a limit: samples are never averaged."""

    verdict: Verdict
    result: Result | None
    reasons: tuple[str, ...]
    next_step: str
    samples: tuple[SampleJudgement, ...]
    uses: dict[int, Use]  # by reading
    received: int
    needed: int
    references: tuple[Result, ...] = ()
    settled: bool = False
    proofs: dict[int, Proof] = field(default_factory=dict)  # by reading
    doubts: tuple[int, ...] = ()  # that were open

    @property
    def reference_method(self) -> str:
        return methods_of(self.references)

    def use_text(self, reading: int) -> str:
        if self.uses[reading] is Use.SETTLED:
            return f"replaced by {self.reference_method}"
        return self.uses[reading].text


@dataclass(frozen=True)
class Activation:
    id: int
    name: str
    digest: str
    waived: bool  # the specificity gate
    control_waived: bool
    signature: SignedAction
    instrument: str | None = None  # None in a general one, which is for every instrument that has none of its own

    def is_like(self, other: Activation) -> bool:
        """Whether a spectrum is judged the same by both."""
        return (self.digest, self.waived, self.control_waived) == (other.digest, other.waived, other.control_waived)


@dataclass(frozen=True)
class Test:
    """One testing of a batch. A stability study tests the same batch again later."""

    __test__ = False  # not a case for pytest

    id: int
    product: str  # product and batch are keys; `label` is the batch as first typed
    batch: str
    label: str
    opened: datetime
    terms: int  # the stored choice of the two below
    specification: Specification
    activation: Activation

    @property
    def name(self) -> str:
        return f"{self.specification.code} {self.label}"


@dataclass(frozen=True)
class Revision:
    """A stored judgement. Those that are `issued` have a report; `number` counts them."""

    id: int
    test: int
    terms: int
    at: datetime
    number: int
    issued: bool
    change: str
    judgement: Judgement
    floor: Verdict | None  # the worst verdict reported since the last action that may improve it
    calibration_status: CalibrationStatus  # when the batch was first judged
    rules: int  # the version of the rules that made it
    entry: int  # in the audit trail


@dataclass(frozen=True)
class BatchLine:
    """A test as lists show it."""

    test: int
    product: str
    batch: str
    opened: datetime
    verdict: Verdict
    result: str | None
    unit: str
    spectra: int
    revision: int
    doubts: tuple[int, ...]  # that are open


@dataclass(frozen=True)
class FileVersion:
    """A file as it was taken in. Only a whole spectrum has `acquired`; product and batch are its name's keys."""

    id: int
    instrument: str
    path: str
    sha256: str | None
    acquired: datetime | None
    product: str | None
    batch: str | None
    recorded_as: str | None


@dataclass(frozen=True)
class Place:
    """Where a measurement is filed. It is `provisional` if a version with other processing may replace it."""

    test: int
    sample: int
    provisional: bool


class PassedOver(StrEnum):
    IGNORED = "ignored"
    TOO_EARLY = "too_early"
    INSTRUMENT_TEST = "instrument_test"
    BACKGROUND = "background"
    NOT_OPUS = "not_opus"
    TEMPORARY = "temporary"

    @property
    def text(self) -> str:
        return _PASSED_OVER_TEXTS[self]


_PASSED_OVER_TEXTS = {
    PassedOver.IGNORED: "ignored by name",
    PassedOver.TOO_EARLY: "measured before `since`",
    PassedOver.INSTRUMENT_TEST: "a test of the instrument",
    PassedOver.BACKGROUND: "a background or interferogram",
    PassedOver.NOT_OPUS: "not an OPUS file",
    PassedOver.TEMPORARY: "a temporary file",
}


class HoldKind(StrEnum):
    NAME = "name"
    CALIBRATION = "calibration"
    CONFLICT = "conflict"
    DAMAGED = "damaged"
    TIME = "time"


@dataclass(frozen=True)
class Hold:
    """A file that was kept but could not be placed in a batch."""

    id: int
    at: datetime
    file: int
    instrument: str
    path: str
    sha256: str | None
    measurement: str | None
    kind: HoldKind
    cause: str
    product: str | None  # None where the name's product is unknown, and so might be any
    batch: str | None
    entry: int

    @property
    def acquired(self) -> datetime | None:
        return time_of(self.measurement) if self.measurement else None
