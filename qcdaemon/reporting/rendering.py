"""The Jinja environment that reports, mails and the console share."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from qcdaemon.quality.limits import Limits
from qcdaemon.records import VERSION
from qcdaemon.records.batches import Result, Verdict
from qcdaemon.records.words import capitalised, counted, some
from qcdaemon.reporting.paths import report_path

_TONES = {
    Verdict.PASS: "good",
    Verdict.CONFIRM: "caution",
    Verdict.OOS: "bad",
    Verdict.INVALID: "void",
    Verdict.INCOMPLETE: "plain",
    Verdict.WITHDRAWN: "plain",
}


@dataclass(frozen=True)
class Gauge:
    """A result against its limits, as percentages of a bar's width."""

    low: float
    high: float
    start: float
    end: float


def gauge(result: Result, limits: Limits) -> Gauge:
    low, high, margin = float(limits.low), float(limits.high), result.uncertainty or 0
    # A result far outside is drawn at the end of the bar, so that the limits keep room for their labels.
    centre = min(max(result.value, low - 0.6 * limits.width), high + 0.6 * limits.width)
    margin = min(max(margin, 0.01 * limits.width), limits.width)
    left, right = min(low, centre - margin) - 0.2 * limits.width, max(high, centre + margin) + 0.2 * limits.width
    return Gauge(*(round(100 * (x - left) / (right - left), 1) for x in (low, high, centre - margin, centre + margin)))


def fixed(value: float | None, decimals: int, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign}z.{decimals}f}".replace("-", "−")


def significant(value: float | None, digits: int = 4) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    if value and not 1e-5 < abs(value) < 1e7:
        return f"{value:.{digits}g}".replace("-", "−")
    return fixed(value, max(0, digits - 1 - math.floor(math.log10(abs(value) or 1))))


def rounded_up(value: float, decimals: int) -> str:
    """An uncertainty is never shown smaller than it is."""
    return fixed(math.ceil(round(value * 10**decimals, 9)) / 10**decimals, decimals)


@pass_context
def _local(context: Context, time: datetime, form: str = "%Y-%m-%d %H:%M") -> str:
    return time.astimezone(context["letterhead"].zone).strftime(form)


@cache
def asset(name: str) -> Markup:
    return Markup(files("qcdaemon.templates").joinpath(name).read_text(encoding="utf-8"))


def configure(env: Environment) -> Environment:
    env.trim_blocks = env.lstrip_blocks = True
    env.undefined = StrictUndefined
    env.filters |= {"fixed": fixed, "significant": significant, "rounded_up": rounded_up, "local": _local}
    env.filters |= {"tone": _TONES.get, "counted": counted, "some": some, "capitalised": capitalised}
    env.globals |= {
        "version": VERSION,
        "asset": asset,
        "gauge_of": gauge,
        "report_path": report_path,
        "verdicts": Verdict,
    }
    return env


@cache
def _environment(html: bool) -> Environment:
    return configure(Environment(loader=PackageLoader("qcdaemon.templates", ""), autoescape=html, auto_reload=False))


def render(template: str, **context: Any) -> str:
    """Everything is escaped as HTML, except in a mail's text part."""
    return _environment(not template.endswith(".txt.j2")).get_template(template).render(context)
