"""One product's record over a period."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime

from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import Activation, Result, Specification, Verdict
from qcdaemon.records.checks import Check
from qcdaemon.records.controls import Maintenance, Run, RunOutcome
from qcdaemon.records.reports import Happening


@dataclass(frozen=True)
class Period:
    """Whole days in the site's time zone."""

    first: date
    last: date
    start: datetime
    end: datetime  # exclusive

    def __contains__(self, time: datetime) -> bool:
        return self.start <= time < self.end


@dataclass(frozen=True)
class Judged:
    """One judgement of a test, with the specification that it was judged by."""

    test: int
    batch: str
    opened: datetime
    entry: int  # in the audit trail
    at: datetime
    revision: int
    verdict: Verdict
    result: Result | None
    specification: Specification
    activation: int
    is_latest: bool


@dataclass(frozen=True)
class Capability:
    count: int
    mean: float | None
    sd: float | None
    ppk: float | None


@dataclass(frozen=True)
class Series:
    """The results that were judged by one set of limits, in order of measurement."""

    specification: Specification
    results: tuple[Judged, ...]
    counted: Capability  # of them all
    present: Capability  # without the OOS results that were later replaced


@dataclass(frozen=True)
class OosTest:
    """A test that was ever OOS."""

    failures: tuple[Judged, ...]  # each different OOS result, as first reported
    outcome: Judged
    signatures: tuple[Happening, ...]
    awaits_review: bool


@dataclass(frozen=True)
class Share:
    part: int
    whole: int

    @property
    def percent(self) -> float | None:
        return 100 * self.part / self.whole if self.whole else None


@dataclass(frozen=True)
class Invalidations:
    tests: Share  # that have an invalidated measurement
    measurements: Share
    oos_tests: Share  # of those that were ever OOS, the ones that have an invalidated measurement


@dataclass(frozen=True)
class ControlRuns:
    """One calibration's runs on one instrument, oldest first."""

    calibration: str
    digest: str
    instrument: str
    runs: tuple[Run, ...]
    invalidated_by: dict[int, SignedAction]  # by run

    def count(self, outcome: RunOutcome) -> int:
        """Invalidated runs count too."""
        return sum(run.outcome is outcome for run in self.runs)


@dataclass(frozen=True)
class SettingsVersion:
    at: datetime
    products: dict[str, dict[str, object]]  # each one's settings, by its key
    by: str | None  # None where the trail names nobody
    reason: str | None


@dataclass(frozen=True)
class Difference:
    setting: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class SpecificationChange:
    at: datetime
    by: str | None
    reason: str | None
    differences: tuple[Difference, ...]
    is_added: bool  # the product was not in the settings before
    is_removed: bool


@dataclass(frozen=True)
class YearlyReview:
    """The period chooses the tests. Their verdicts and signatures are as they stood `at` its writing."""

    code: str
    name: str
    period: Period
    at: datetime
    tests: tuple[Judged, ...]  # each one's latest judgement, in order of measurement
    awaiting_review: int
    series: tuple[Series, ...]  # the one with the latest result comes first
    oos: tuple[OosTest, ...]
    invalidations: Invalidations
    controls: tuple[ControlRuns, ...]
    maintenance: tuple[Maintenance, ...]
    checks: tuple[Check, ...]
    lifts: tuple[SignedAction, ...]
    activations: tuple[Activation, ...]  # in force when the period began, or made in it
    changes: tuple[SpecificationChange, ...]

    @property
    def verdicts(self) -> dict[Verdict, int]:
        counts = Counter(test.verdict for test in self.tests)
        return {verdict: counts[verdict] for verdict in Verdict if counts[verdict]}

    @property
    def still_oos(self) -> int:
        return sum(test.outcome.verdict is Verdict.OOS for test in self.oos)
