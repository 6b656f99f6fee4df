"""A calibration's validation report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from markupsafe import Markup

from qcdaemon.chemometrics.metrics import robust_sd
from qcdaemon.chemometrics.splitting import spaced
from qcdaemon.records.calibrations import Estimate, Gate, ModelDetails, Origin, Standard, Validation
from qcdaemon.records.spectra import Array, Flag
from qcdaemon.reporting.batch import influence_chart
from qcdaemon.reporting.rendering import render
from qcdaemon.reporting.svg import Chart, span

SUSPECT_SDS = 3.5
_SPECTRA_DRAWN = 25
_MARKS = {"train": ("plain", "dot"), "test": ("own", "triangle"), "challenge": ("caution", "square")}


@dataclass(frozen=True)
class _Sample:
    standard: Standard
    values: list[float]
    flags: list[Flag]

    @property
    def mean(self) -> float:
        return fmean(self.values)

    @property
    def error(self) -> float:
        return self.mean - self.standard.value


def render_validation(
    validation: Validation,
    model_details: ModelDetails,
    digest: str,
    gates: dict[str, list[Gate]],
    origin: Origin,
    state: str = "",
) -> str:
    """`gates` is by product; those that need no product are under the empty name. `state` replaces the next step."""
    samples = _samples(validation.estimates)
    spread = [np.var(sample.values, ddof=1) for sample in samples if len(sample.values) > 1]
    return render(
        "validation.html.j2",
        v=validation,
        model_details=model_details,
        digest=digest,
        gates=gates,
        origin=origin,
        state=state,
        every_sample=samples,
        passed=all(gate.passed for group in gates.values() for gate in group),
        challenges=sorted((s for s in samples if s.standard.split == "challenge"), key=lambda s: s.standard.value),
        suspects=_suspects(samples),
        flagged=[sample for sample in samples if sample.flags],
        repeatability=float(np.sqrt(np.mean(spread))) if spread else None,
        charts=_error_charts(validation) | _model_charts(model_details),
    )


def _samples(estimates: Sequence[Estimate]) -> list[_Sample]:
    spectra = defaultdict(list)
    for estimate in estimates:
        if estimate.value is not None:
            spectra[estimate.standard].append(estimate)
    return [
        _Sample(standard, [e.value or 0 for e in own], sorted({flag for e in own for flag in e.flags}))
        for standard, own in spectra.items()
    ]


def _suspects(samples: list[_Sample]) -> list[_Sample]:
    """An ordinary spectrum with an extraordinary error points at the reference. The SD is robust to those errors."""
    errors = np.array([sample.error for sample in samples])
    sd = robust_sd(errors)
    return sorted((s for s in samples if abs(s.error) > SUSPECT_SDS * sd and not s.flags), key=lambda s: -abs(s.error))


def _error_charts(v: Validation) -> dict[str, Markup]:
    known, found = np.array([(e.standard.value, e.value) for e in v.estimates], dtype=float).T
    splits, reach = np.array([e.standard.split for e in v.estimates]), span(known, found)
    x_label, x = f"Reference, {v.unit}", np.linspace(*span(known), 20)
    bound = np.array([v.uncertainty.at(value) for value in x])
    agreement = Chart("Predicted against reference", x_label, reach, f"Predicted, {v.unit}", reach).line(
        reach, reach, "faint"
    )
    residuals = Chart("Residuals", x_label, span(known), f"Error, {v.unit}", span(found - known, bound, -bound))
    residuals.band(x, -bound, bound).level(0, style="faint")
    for split, look in _MARKS.items():
        rows = splits == split
        agreement.points(known[rows], found[rows], *look)
        residuals.points(known[rows], (found - known)[rows], *look)
    shuffled, true = v.permutations.leave_fifth_out, v.cross_validation.r2 or 0
    chance = Chart(
        "Permutations", "Shuffle", span([1, len(shuffled)]), "Q²", span(np.clip(shuffled, -2, 1), [true, 1.1])
    )
    chance.points(np.arange(1, len(shuffled) + 1), shuffled, "plain").level(true, "true responses", "own")
    charts = {
        "agreement": agreement,
        "residuals": residuals,
        "chance": chance,
        "influence": influence_chart(v.estimates),
    }
    return {name: chart.svg() for name, chart in charts.items()}


def _model_charts(a: ModelDetails) -> dict[str, Markup]:
    second = a.scores[:, min(1, a.scores.shape[1] - 1)]
    scores = Chart("Scores", "Score 1", span(a.scores[:, 0]), f"Score {min(2, a.scores.shape[1])}", span(second))
    charts = {
        "raw": _curves("Raw spectra", a.axis, a.raw),
        "preprocessed": _curves("Preprocessed spectra", a.x, a.preprocessed),
        "coefficients": _curves("Coefficient", a.x, a.coefficients[None]),
        "vip": _curves("VIP", a.x, a.vip[None]).level(1),
        "scores": scores.points(a.scores[:, 0], second, "plain"),
    }
    return {name: chart.svg() for name, chart in charts.items()}


def _curves(title: str, x: Array, curves: Array) -> Chart:
    chart = Chart(title, "Wavenumber or wavelength", (x[-1], x[0]), title, span(curves, pad=0.04))
    for curve in spaced(curves, _SPECTRA_DRAWN):
        chart.line(x, curve, "own" if len(curves) == 1 else "own thin")
    return chart
