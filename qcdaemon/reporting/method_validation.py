"""A method validation's report."""

from datetime import UTC

import numpy as np
from markupsafe import Markup

from qcdaemon.records.method_validations import MethodValidation, ProductFigures, Status, StoredValidation
from qcdaemon.records.reports import Letterhead
from qcdaemon.reporting.rendering import render
from qcdaemon.reporting.svg import Chart, span


def render_method_validation(
    result: MethodValidation, letterhead: Letterhead | None = None, stored: StoredValidation | None = None
) -> str:
    """Away from a site there is no letterhead, and the report has lines to sign on."""
    findings = [finding for product in result.products for finding in product.findings]
    return render(
        "method_validation.html.j2",
        v=result,
        letterhead=letterhead or Letterhead("", result.at.tzinfo or UTC, result.simulated, ""),
        at_site=letterhead is not None,
        stored=stored,
        failed=list(dict.fromkeys(finding.name for finding in findings if finding.status is Status.FAILED)),
        charts={product.product: _charts(result, product) for product in result.products},
    )


def _charts(result: MethodValidation, product: ProductFigures) -> dict[str, Markup]:
    valued = [d for d in product.determinations if d.found is not None]
    if not valued:
        return {}
    known, found, recovery = np.array([(d.standard.value, d.found, d.recovery) for d in valued], dtype=float).T
    flagged = np.array([bool(d.flags) for d in valued])
    limits = result.criteria.recovery
    x_label = f"Reference, {result.unit}"
    runs = product.runs
    run = np.array([runs.index((d.day, d.analyst)) + 1 for d in valued])
    by_value = Chart("Recovery by level", x_label, span(known), "Recovery, %", span(recovery, limits))
    by_run = Chart("Recovery by run", "Day and analyst", (0.5, len(runs) + 0.5), "Recovery, %", span(recovery, limits))
    by_run.x_ticks([(number, str(number)) for number in range(1, len(runs) + 1, 1 + len(runs) // 12)])
    for chart in (by_value, by_run):
        chart.level(limits[0]).level(limits[1]).level(100, style="faint")
    plots = {"recovery": (by_value, known, recovery), "runs": (by_run, run, recovery)}
    if line := product.linearity:
        slope, intercept = line.slope.value, line.intercept.value
        ends = np.array(span(known))
        residuals = found - intercept - slope * known
        fitted = Chart("Found against reference", x_label, span(known), f"Found, {result.unit}", span(found, ends))
        about = Chart("Residuals", x_label, span(known), f"Residual, {result.unit}", span(residuals, -residuals))
        plots["line"] = (fitted.line(ends, intercept + slope * ends, "faint"), known, found)
        plots["residuals"] = (about.level(0, style="faint"), known, residuals)
    return {
        name: chart.points(x[~flagged], y[~flagged], "own").points(x[flagged], y[flagged], "caution", "triangle").svg()
        for name, (chart, x, y) in plots.items()
    }
