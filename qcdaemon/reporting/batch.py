"""The batch report and the index of reports."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import BatchLine, Use
from qcdaemon.records.calibrations import Estimate
from qcdaemon.records.controls import ProofKind
from qcdaemon.records.reports import BatchReport, Letterhead, Residuals
from qcdaemon.records.spectra import Flag, Prediction
from qcdaemon.reporting.rendering import fixed, render
from qcdaemon.reporting.svg import Chart, span
from qcdaemon.reporting.trends import Point, trend_chart

_FARTHEST = 1000  # times the limit


def batch_context(report: BatchReport, letterhead: Letterhead) -> dict[str, Any]:
    """What the report and its mail both show."""
    specification, judgement = report.test.specification, report.revision.judgement
    limits = limits_of(specification)
    counts = {flag: sum(flag in reading.prediction.flags for reading in report.readings) for flag in Flag}
    return {
        "letterhead": letterhead,
        "report": report,
        "test": report.test,
        "revision": report.revision,
        "judgement": judgement,
        "product": specification,
        "limits": limits,
        "factor": float(limits.factor(report.validation.unit, specification.dilution)),
        "history": report.history,
        "left_out": 0,
        "proofs": _proof_sentences(report, letterhead),
        "flags": {flag: count for flag, count in counts.items() if count},
        "advice": {flag: _advice(report, flag) for flag in Flag},
    }


def render_report(report: BatchReport, letterhead: Letterhead) -> str:
    context = batch_context(report, letterhead)
    trained = [estimate for estimate in report.validation.estimates if estimate.standard.split == "train"]
    influence = influence_chart(trained, [reading.prediction for reading in report.readings])
    result = report.revision.judgement.result
    limits = context["limits"]
    recent = [Point(line, limits) for line in reversed(report.recent) if line.result and line.unit == limits.unit]
    trend = trend_chart(recent, limits, result) if report.recent else None
    residuals = _residual_chart(report.residuals) if report.residuals else None
    spectra = _spectra_chart(report)
    return render(
        "batch.html.j2", **context, spectra=spectra, influence=influence.svg(), residuals=residuals, trend=trend
    )


def render_index(lines: Sequence[BatchLine], more: bool, letterhead: Letterhead) -> str:
    return render("index.html.j2", lines=lines, more=more, letterhead=letterhead)


def influence_chart(calibration: Sequence[Estimate], own: Sequence[Prediction] = ()) -> Chart:
    """Leverage against residual, each over its limit, on logarithmic axes."""
    ratios = [(e.leverage, e.residual) for e in calibration] + [(p.ratios.get("leverage"), p.residual) for p in own]
    x, y = np.log10(np.clip(np.array(ratios, dtype=float), 1 / _FARTHEST, _FARTHEST)).T
    title, reach = "Leverage against residual", [-0.5, 0.3]
    chart = Chart(
        title, "Leverage ÷ its limit", span(x, reach), "Residual ÷ its limit", span(y, reach), logarithmic=True
    )
    kinds = np.array(["faint"] * len(calibration) + ["bad" if prediction.flags else "own" for prediction in own])
    for style, mark in (("faint", "dot"), ("own", "dot"), ("bad", "triangle")):
        chart.points(x[kinds == style], y[kinds == style], style, mark)
    return chart.level(0, "limit").upright(0)


def _spectra_chart(report: BatchReport) -> Markup:
    envelope = report.envelope
    y = span(envelope.low, envelope.high, *(spectrum.y for spectrum in report.spectra), pad=0.04)
    chart = Chart("Spectra", "Wavenumber, cm⁻¹", (envelope.x[-1], envelope.x[0]), "Absorbance", y)
    chart.band(envelope.x, envelope.low, envelope.high)
    for reading, spectrum in zip(report.readings, report.spectra, strict=True):
        chart.line(spectrum.x, spectrum.y, "bad dashed" if reading.prediction.flags else "own")
    return chart.svg()


def _residual_chart(residuals: Residuals) -> Markup:
    x = residuals.x
    chart = Chart(
        "Residual", "Wavenumber, cm⁻¹", (x[-1], x[0]), "Absorbance × 1000", span(1000 * residuals.spectra, [0])
    )
    chart.level(0, style="faint")
    for spectrum in residuals.spectra:
        chart.line(x, 1000 * spectrum, "bad")
    return chart.svg()


def _advice(report: BatchReport, flag: Flag) -> str:
    if flag is Flag.RESIDUAL and report.residuals:
        return report.residuals.cause
    if report.residuals and flag in (Flag.LEVERAGE, Flag.NEIGHBOUR, Flag.AMPLITUDE):
        return "The high residual may explain this."
    if flag is Flag.ACQUISITION:
        mismatches = dict.fromkeys(filter(None, (reading.prediction.mismatch for reading in report.readings)))
        return " ".join([*mismatches, flag.advice])
    return flag.advice


def _proof_sentences(report: BatchReport, letterhead: Letterhead) -> list[str]:
    """What shows that the instrument was right for the spectra that give the result."""
    judgement = report.revision.judgement
    used = [proof for reading, proof in judgement.proofs.items() if judgement.uses[reading] is Use.USED]
    sentences = []
    for run in report.runs:
        if any(proof.run == run.id for proof in used):
            sentences.append(
                f"Control run {run.id} (lot {run.lot}, {run.started.astimezone(letterhead.zone):%Y-%m-%d %H:%M}) "
                f"vouches for it: {fixed(run.deviation, 2, '+')} % off, with a margin of ±{run.margin:.2f} %."
            )
    if any(proof.kind is ProofKind.BEFORE_CONTROLS for proof in used):
        sentences.append("It had its verdict before controls were required.")
    if report.test.activation.control_waived:
        serials = {reading.spectrometer.serial for reading in report.readings}
        if any(proof.kind is ProofKind.WAITING for proof in used):
            sentences.append(
                f"The waiver does not cover the spectrometer {', '.join(sorted(serials)) or 'that measured it'}."
            )
    return sentences
