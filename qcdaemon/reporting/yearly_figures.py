"""The yearly review's figures, for JSON."""

from dataclasses import asdict
from datetime import datetime, tzinfo

from qcdaemon.quality.limits import limits_of
from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.controls import RunOutcome
from qcdaemon.records.reports import Letterhead
from qcdaemon.records.yearly_review import Capability, ControlRuns, Judged, OosTest, Series, Share, YearlyReview

Figures = dict[str, object]


def review_figures(review: YearlyReview, letterhead: Letterhead) -> Figures:
    zone = letterhead.zone
    return {
        "product": review.code,
        "from": review.period.first.isoformat(),
        "to": review.period.last.isoformat(),
        "simulated": letterhead.simulated,
        "tests": len(review.tests),
        "verdicts": review.verdicts,
        "awaiting_review": review.awaiting_review,
        "statistics": [_series(series) for series in review.series],
        "ever_oos": [_oos(test, zone) for test in review.oos],
        "invalidated": {what: _share(share) for what, share in vars(review.invalidations).items()},
        "controls": [_controls(group) for group in review.controls],
        "checks": [
            {
                "at": _time(check.at, zone),
                "calibration": check.calibration,
                "instrument": check.instrument,
                "outcome": check.agreement.outcome,
                "pairs": len(check.pairs),
            }
            for check in review.checks
        ],
        "calibrations": [
            asdict(activation) | {"signature": _signature(activation.signature, zone)}
            for activation in review.activations
        ],
        "specification_changes": [asdict(change) | {"at": _time(change.at, zone)} for change in review.changes],
    }


def _series(series: Series) -> Figures:
    limits = limits_of(series.specification)
    return {
        "low": float(limits.low),
        "high": float(limits.high),
        "unit": limits.unit,
        **_capability(series.counted),
        "by_reference": sum(judged.result.by_aas for judged in series.results if judged.result),
        "present_only": _capability(series.present),
    }


def _capability(found: Capability) -> Figures:
    return {"n": found.count, "mean": found.mean, "sd": found.sd, "ppk": found.ppk}


def _oos(test: OosTest, zone: tzinfo) -> Figures:
    return {
        "batch": test.outcome.batch,
        "opened": _time(test.outcome.opened, zone),
        "oos": [_judged(judged) for judged in test.failures],
        "outcome": _judged(test.outcome),
        "awaits_review": test.awaits_review,
        "signatures": [_signature(signed.signature, zone) for signed in test.signatures if signed.signature],
    }


def _judged(judged: Judged) -> Figures:
    return {
        "verdict": judged.verdict,
        "result": judged.result.text if judged.result else None,
        "unit": limits_of(judged.specification).unit,
        "by_reference": bool(judged.result and judged.result.by_aas),
    }


def _controls(group: ControlRuns) -> Figures:
    return {
        "calibration": group.calibration,
        "digest": group.digest,
        "instrument": group.instrument,
        **{outcome.value: group.count(outcome) for outcome in RunOutcome},
        "invalidated": len(group.invalidated_by),
    }


def _share(share: Share) -> Figures:
    return {"count": share.part, "of": share.whole, "percent": share.percent}


def _signature(signature: SignedAction, zone: tzinfo) -> Figures:
    return asdict(signature) | {"at": _time(signature.at, zone)}


def _time(time: datetime, zone: tzinfo) -> str:
    return time.astimezone(zone).isoformat()
