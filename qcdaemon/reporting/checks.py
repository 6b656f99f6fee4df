"""The check report and the record of an upload, each with the notice that carries it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from qcdaemon.records.checks import Check, Outcome, Suspension
from qcdaemon.records.references import Upload
from qcdaemon.records.reports import Audience, Letterhead, Listing, Notice, Tone
from qcdaemon.records.words import counted, some
from qcdaemon.reporting.controls import at_risk_listing
from qcdaemon.reporting.rendering import render
from qcdaemon.reporting.svg import Chart, span

_NEXT_STEPS = {
    Outcome.OK: "Nothing; keep sending batches to AAS.",
    Outcome.WARNING: "Look into the reasons, and send more batches to AAS.",
    Outcome.FAILED: "The calibration is suspended, so no new batch will PASS. Hold the batches marked with a doubt, "
    "and find the cause. Then pass a check on new samples and lift the suspension, or activate another calibration.",
    Outcome.INSUFFICIENT: "Send more batches to AAS.",
}


def check_notice(check: Check) -> Notice:
    outcome, whole = check.agreement.outcome, check.agreement.all_pairs
    figures = (
        [f"Over {counted(whole.count, 'pair')}, predictions differ from AAS by {whole.bias:+.2f} % on average."]
        if whole
        else []
    )
    next_step = _NEXT_STEPS[outcome]
    if check.suspended and outcome is not Outcome.FAILED:
        next_step = (
            "A person may now lift the suspension." if outcome is Outcome.OK else f"It stays suspended. {next_step}"
        )
    passed = at_risk_listing(check.at_risk, "the last good check")
    if not check.at_risk:  # a check of format 3 has only their names
        title = f"{counted(len(check.passed_since), 'batch', 'batches')} passed since the last good check"
        passed = Listing(title, ("Product", "Batch"), check.passed_since)
    if check.agreement.spared:
        figures.append(f"{' and '.join(check.agreement.spared)} agrees with AAS, and is not suspended.")
    listings = (
        passed,
        Listing("Most worth sending to AAS next", ("Batch", "Why"), check.suggestions),
    )
    return Notice(
        word=f"CHECK {outcome}",
        title=f"calibration {check.calibration} on {check.instrument}",
        tone={Outcome.OK: Tone.GOOD, Outcome.WARNING: Tone.CAUTION, Outcome.FAILED: Tone.BAD}.get(outcome, Tone.PLAIN),
        summary=" ".join([*figures, *check.agreement.reasons]),
        next_step=next_step,
        listings=tuple(listing for listing in listings if listing.rows),
        audience=Audience.BOTH,
    )


def render_check(check: Check, letterhead: Letterhead, links: Mapping[str, str] | None = None) -> str:
    """`links` are the addresses of the pairs' batches, by the pairs' names."""
    charts = (_bland_altman(check), _control_chart(check)) if check.pairs else None
    return render(
        "check.html.j2",
        check=check,
        notice=check_notice(check),
        charts=charts,
        letterhead=letterhead,
        links=links or {},
    )


def upload_notice(upload: Upload) -> Notice:
    counts = upload.counts
    rows = tuple((str(r.line), r.name, f"{r.fate.capitalize()}. {r.note}") for r in upload.rows if r.needs_attention)
    held = f", of which {counts['held']} held for a person" if counts["held"] else ""
    summary = f"{counts['accepted']} accepted, {counts['skipped']} skipped, {counts['refused']} refused{held}."
    if failing := [row.name for row in upload.rows if row.makes_oos]:
        summary += f" Outside the limits: {some(failing)}."
    if unmatched := [row.name for row in upload.rows if row.lacks_spectra]:
        summary += f" With no spectra: {some(unmatched)}."
    notice = Notice("IMPORTED", f"AAS file {upload.file}", Tone.PLAIN, summary)
    if not rows:
        return notice
    notice = replace(notice, listings=(Listing("Rows that need attention", ("Line", "Sample", "Why"), rows),))
    fix = (
        "Fix the refused rows and upload the file again; accepted rows are not counted twice."
        if counts["refused"]
        else ""
    )
    if any(row.outside for row in upload.rows):
        next_step = f"Hold each batch that is outside the limits, and investigate. {fix}".strip()
        return replace(notice, word="OUTSIDE THE LIMITS", tone=Tone.BAD, next_step=next_step)
    return replace(notice, word="ROWS REFUSED", tone=Tone.CAUTION, next_step=fix)


def render_upload(upload: Upload, letterhead: Letterhead) -> str:
    return render(
        "upload.html.j2", upload=upload, notice=upload_notice(upload), curve=curve_chart(upload), letterhead=letterhead
    )


def curve_chart(upload: Upload) -> Markup | None:
    curve = upload.curve
    if curve is None:
        return None
    ends = np.array([min(curve.concentrations), max(curve.concentrations)])
    samples = np.array([row.assay.value for row in upload.rows if row.assay])
    chart = Chart("Standard curve", f"Iron, {curve.unit}", span(ends), "Absorbance", span(curve.absorbances))
    chart.line(ends, curve.intercept + curve.slope * ends, "faint").points(
        curve.concentrations, curve.absorbances, "plain"
    )
    return chart.points(samples, curve.intercept + curve.slope * samples, "own", "triangle").svg()


def _bland_altman(check: Check) -> Markup:
    means = [(pair.predicted + pair.reference) / 2 for pair in check.pairs]
    differences, margin, whole = (
        [pair.percent for pair in check.pairs],
        check.agreement.margin,
        check.agreement.all_pairs,
    )
    agreeing = [whole.bias + side * 1.96 * whole.sd for side in (-1, 1)] if whole else []
    x, y = span(means), span(differences, agreeing, [-margin, margin], pad=0.12)
    chart = Chart("Bland-Altman plot", f"Mean of the two, {check.unit}", x, "Prediction − AAS, %", y)
    if whole:
        chart.band(x, [agreeing[0]] * 2, [agreeing[1]] * 2).level(whole.bias, "bias", "own")
    return chart.level(margin, "margin").level(-margin).level(0, style="faint").points(means, differences, "own").svg()


def _control_chart(check: Check) -> Markup:
    sds = np.array([pair.sds for pair in (*check.earlier, *check.pairs)])
    order, old = np.arange(len(sds)) + 1 - len(check.earlier), len(check.earlier)
    chart = Chart(
        "Control chart",
        "Pair, in order of measurement",
        span(order),
        "Difference, validated SDs",
        span(sds, [-3.5, 3.5]),
    )
    chart.level(0, style="faint").level(3, "3 SD").level(-3).level(2, style="faint dashed").level(
        -2, style="faint dashed"
    )
    return (
        chart.line(order, sds, "faint")
        .points(order[:old], sds[:old], "faint")
        .points(order[old:], sds[old:], "own")
        .svg()
    )


def lift_message(lifted: Sequence[Suspension]) -> str:
    products = " and ".join(sorted({suspension.product for suspension in lifted}))
    return f"The suspension is lifted on {lifted[0].instrument} for {products}."
