"""The charts of an instrument's health, and its warnings."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta, tzinfo

import numpy as np
from markupsafe import Markup

from qcdaemon.records.instrument_health import HealthTrend, Sign, SignTrend
from qcdaemon.records.reports import Notice, Tone
from qcdaemon.reporting.svg import Chart, span

_DAY = timedelta(days=1)


@dataclass(frozen=True)
class _Wording:
    title: str
    axis: str
    scale: float
    amount: str  # a format for a scaled value
    finding: str  # a format for that amount
    remedy: str


_WORDINGS = {
    Sign.ENERGY: _Wording(
        "Energy",
        "% of the first days'",
        100,
        "{:.0f} %",
        "The background's energy is down to {} of what it was",
        "Clean the crystal, and check the accessory's alignment and the age of the source.",
    ),
    Sign.NOISE: _Wording(
        "Noise",
        "Times the calibration's",
        1,
        "{:.1f} times",
        "The noise is {} that of the calibration's spectra",
        "Look for vibration, and check the detector, the alignment and the age of the source.",
    ),
    Sign.VAPOUR: _Wording(
        "Water vapour",
        "RMS of its lines, mAU",
        1000,
        "{:.2f} mAU",
        "Water vapour's lines have reached {}",
        "Change the desiccant or check the purge, and measure the background more often.",
    ),
    Sign.CARBON_DIOXIDE: _Wording(
        "Carbon dioxide",
        "Height of its band, mAU",
        1000,
        "{:.0f} mAU",
        "Carbon dioxide's band has reached {}",
        "Check the purge and the seals, air the room, and measure the background more often.",
    ),
    Sign.SHIFT: _Wording(
        "Wavenumber shift",
        "From the calibration, cm⁻¹",
        1,
        "{:.2f} cm⁻¹",
        "The bands have shifted by {}",
        "Have the laser's wavenumber calibrated, and check it with polystyrene.",
    ),
}


@dataclass(frozen=True)
class HealthChart:
    title: str
    caption: str
    svg: Markup


def warning_text(trend: SignTrend) -> str:
    return f"{_finding(trend)} {_WORDINGS[trend.sign].remedy}"


def health_notice(instrument: str, warnings: Sequence[SignTrend]) -> Notice:
    wordings = [_WORDINGS[warning.sign] for warning in warnings]
    findings = " ".join(map(_finding, warnings))
    remedies = " ".join(wording.remedy for wording in wordings)
    return Notice(
        word="NEEDS CARE",
        title=f"{', '.join(wording.title.lower() for wording in wordings)} on {instrument}",
        tone=Tone.CAUTION,
        summary=f"{findings} This changes no verdict, but if it grows, good batches may be flagged.",
        next_step=f"{remedies} Before work on the instrument, measure the control and record the maintenance.",
    )


def health_charts(health: HealthTrend, zone: tzinfo) -> list[HealthChart]:
    charts = []
    for trend in health.signs:
        caption = f"Last {_amount(trend, trend.values[-1])}; it warns at {_amount(trend, trend.level)}."
        charts.append(HealthChart(_WORDINGS[trend.sign].title, caption, _chart(trend, health, zone)))
    return charts


def _finding(trend: SignTrend) -> str:
    finding = _WORDINGS[trend.sign].finding.format(_amount(trend, trend.values[-1]))
    return f"{finding} (the warning level is {_amount(trend, trend.level)})."


def _amount(trend: SignTrend, value: float) -> str:
    wording = _WORDINGS[trend.sign]
    return wording.amount.format(round(wording.scale * value, 2) + 0.0).replace("-", "−")  # adding 0.0 turns −0 into 0


def _chart(trend: SignTrend, health: HealthTrend, zone: tzinfo) -> Markup:
    wording = _WORDINGS[trend.sign]
    start = trend.times[0]
    days = np.array([(time - start) / _DAY for time in trend.times])
    repairs = [(event.time - start) / _DAY for event in health.maintenance if event.time > start]
    values = wording.scale * np.array(trend.values)
    level = wording.scale * trend.level
    levels = [level, -level] if trend.sign is Sign.SHIFT else [level]
    x = span(days, repairs)
    chart = Chart(wording.title, "Day", x, wording.axis, span(values, levels, [0], pad=0.12))
    ticks = {f"{(start + day * _DAY).astimezone(zone):%d %b}": day for day in (days[-1] / 2, 0, days[-1])}
    chart.x_ticks([(day, label) for label, day in ticks.items()])
    chart.level(level, "warning")
    if trend.sign is Sign.SHIFT:
        chart.level(-level)
    for repair in repairs:
        chart.upright(repair, "own dashed")
    is_past = values <= level if trend.sign is Sign.ENERGY else np.abs(values) >= level
    chart.line(days, values, "faint").points(days[~is_past], values[~is_past], "own")
    return chart.points(days[is_past], values[is_past], "caution", "triangle").svg()
