"""Whether one product's determinations meet the criteria of a method validation. Modelled on ICH Q2(R2)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

from qcdaemon.quality import recovery
from qcdaemon.quality.gates import challenge_fault
from qcdaemon.quality.precision import precision
from qcdaemon.records.calibrations import AgeingTrial, Uncertainty
from qcdaemon.records.method_validations import (
    Criteria,
    Determination,
    Finding,
    Level,
    Linearity,
    Precision,
    ProductFigures,
    Status,
)
from qcdaemon.records.words import counted, some

MIN_LEVELS = 3
MIN_SAMPLES = 3  # at each level
MIN_DAYS = 2
MIN_FREEDOM = 5  # of repeatability, as from six determinations at one level


def assess_product(
    product: str,
    determinations: Sequence[Determination],
    missing: Sequence[str],
    trials: Sequence[AgeingTrial],
    criteria: Criteria,
    uncertainty: Uncertainty,
    unit: str,
) -> ProductFigures:
    """`missing` names the table's samples that have no spectrum. The trials' moves are in `unit`."""
    valued = [d for d in determinations if d.recovery is not None]
    levels = recovery.by_level(valued)
    spread = precision(
        [d.recovery or 0 for d in valued],
        [d.level for d in valued],
        [d.analyst for d in valued],
        [d.day for d in valued],
    )
    line = recovery.linearity(valued)
    span = recovery.recovered_range(levels, criteria.recovery)
    robustness = [replace(t, move=100 * t.move / fmean(d.standard.value for d in valued)) for t in trials]
    findings = (
        _design(valued, missing, levels, spread),
        _recovery(levels, criteria.recovery),
        _at_most("repeatability", spread.repeatability, criteria.repeatability, "RSD"),
        _at_most("intermediate precision", spread.intermediate, criteria.intermediate_precision, "RSD"),
        _specificity(determinations, uncertainty),
        _linearity(line, criteria.correlation),
        Finding("range", "", f"{span[0]:.4g}–{span[1]:.4g} {unit}" if span else "none", Status.REPORTED),
        _at_most("robustness", max((t.move for t in robustness), default=None), criteria.robustness, "move"),
    )
    return ProductFigures(
        product, tuple(determinations), tuple(levels), spread, line, span, tuple(robustness), findings
    )


def _design(
    determinations: Sequence[Determination], missing: Sequence[str], levels: Sequence[Level], spread: Precision
) -> Finding:
    days = {d.day for d in determinations}
    gaps = []
    if missing:
        gaps.append(f"No spectrum was given for {some(missing, 3)}.")
    if len(levels) < MIN_LEVELS:
        gaps.append(f"It has {counted(len(levels), 'level')}.")
    elif 1 + sum(b.known > recovery.LEVEL_GAP * a.known for a, b in pairwise(levels)) < MIN_LEVELS:
        gaps.append("Its levels have almost the same value.")
    if small := [level.name for level in levels if level.samples < MIN_SAMPLES]:
        gaps.append(f"Level {some(small, 3)} has too few samples.")
    if "" in days:
        gaps.append("The files record no day: add a day column.")
    elif len(days) < MIN_DAYS:
        gaps.append(f"It has {counted(len(days), 'day')}.")
    elif spread.sources and spread.intermediate is None:
        gaps.append("No level was measured on more than one day.")
    freedom = spread.sources[-1].freedom if spread.sources else 0
    if freedom < MIN_FREEDOM:
        gaps.append(f"Repeatability has {counted(freedom, 'degree')} of freedom: measure more samples each day.")
    criterion = (
        f"{MIN_LEVELS} levels of {MIN_SAMPLES} samples, {MIN_DAYS} days, "
        f"and {MIN_FREEDOM} degrees of freedom for repeatability"
    )
    if gaps:
        return Finding("design", criterion, " ".join(gaps), Status.NOT_SHOWN)
    analysts = {d.analyst for d in determinations} - {""}
    who = counted(len(analysts), "analyst") if analysts else "analysts not recorded"
    found = f"{sum(level.samples for level in levels)} samples, {len(levels)} levels, {len(days)} days, {who}"
    return Finding("design", criterion, found, Status.MET)


def _recovery(levels: Sequence[Level], limits: tuple[float, float]) -> Finding:
    criterion = f"{limits[0]:g}–{limits[1]:g} % at each level"
    if not levels:
        return Finding("recovery", criterion, "not known", Status.NOT_SHOWN)
    means = [level.recovery.value for level in levels]
    met = all(recovery.is_recovered(level, limits) for level in levels)
    return Finding("recovery", criterion, f"{min(means):.2f}–{max(means):.2f} %", _status(met))


def _at_most(name: str, percent: float | None, limit: float | None, what: str) -> Finding:
    found = "not known" if percent is None else f"{percent:.2f} %"
    if limit is None:
        return Finding(name, "", found, Status.REPORTED)
    status = Status.NOT_SHOWN if percent is None else _status(percent <= limit)
    return Finding(name, f"{what} up to {limit:g} %", found, status)


def _specificity(determinations: Sequence[Determination], uncertainty: Uncertainty) -> Finding:
    criterion = "no spectrum is flagged, and each sample is within 2U"
    if not determinations:
        return Finding("specificity", criterion, "not known", Status.NOT_SHOWN)
    faults = [fault for d in determinations if (fault := challenge_fault(d.standard, d.estimates, uncertainty))]
    spectra = counted(sum(len(d.estimates) for d in determinations), "spectrum", "spectra")
    return Finding("specificity", criterion, some(faults, 3) or f"no fault in {spectra}", _status(not faults))


def _linearity(line: Linearity | None, least: float | None) -> Finding:
    found = "not known"
    if line:
        found = f"slope {line.slope.value:.3f}, intercept {line.intercept.value:.3g}, r = {line.correlation:.4f}"
    if least is None:
        return Finding("linearity", "", found, Status.REPORTED)
    status = _status(line.correlation >= least) if line else Status.NOT_SHOWN
    return Finding("linearity", f"r of {least:g} or more", found, status)


def _status(met: bool) -> Status:
    return Status.MET if met else Status.FAILED
