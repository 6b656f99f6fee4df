"""A plan's reference table, and its weighing sheet."""

import csv
import io
from collections.abc import Sequence

from qcdaemon.quality.limits import IRON_FRACTION
from qcdaemon.records.plans import Plan, SampleSet
from qcdaemon.records.reports import Letterhead
from qcdaemon.reporting.exports import inert
from qcdaemon.reporting.rendering import render

SALT = "FeSO4.7H2O"


def reference_table(sets: Sequence[SampleSet]) -> bytes:
    """With the planned values, in the order of measurement."""
    excipients = list(dict.fromkeys(name for samples in sets for name in samples.excipients))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["sample_id", "value", "split", "product", *excipients])
    for samples in sets:
        for p in samples.preparations:
            amounts = dict(zip(samples.excipients, p.excipients, strict=True))
            writer.writerow(
                [p.name, p.iron, p.split, inert(samples.product), *(amounts.get(name, 0) for name in excipients)]
            )
    return text.getvalue().encode()


def render_weighing_sheet(plan: Plan, sets: Sequence[SampleSet], folders: Sequence[str], letterhead: Letterhead) -> str:
    fraction = float(IRON_FRACTION[SALT])
    return render(
        "weighing_sheet.html.j2", plan=plan, sets=sets, folders=folders, fraction=fraction, letterhead=letterhead
    )
