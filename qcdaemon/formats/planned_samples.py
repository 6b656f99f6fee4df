"""The reference table of a method validation: each sample's known concentration, level, day and analyst."""

import re
from collections.abc import Callable
from decimal import Decimal

from qcdaemon.formats.dates import Dates
from qcdaemon.formats.numbers import is_number
from qcdaemon.formats.standards import StandardsTable
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.method_validations import PlannedSample
from qcdaemon.records.spectra import id_key

_DESIGN = ("level", "day", "analyst")
_TIME_OF_DAY = re.compile(r"[T ,]+\d\d?:\d\d.*")


def read_planned_samples(data: bytes, factor: Callable[[str], Decimal]) -> list[PlannedSample]:
    """Every row counts, whatever its split. `factor` converts values from a row's own unit."""
    table = StandardsTable(data, factor=factor, further=_DESIGN)
    dates = Dates(table.cell(row, "day") for row in table.rows)
    given = [name for name in _DESIGN if any(table.cell(row, name) for row in table.rows)]
    samples = []
    for row in table.rows:
        with about(f"line {row.line}"):
            table.require_fit(row)
            standard = table.standard(row, "challenge")
            if not 1e-30 < standard.value < 1e30:
                raise Refusal(f"a value of {standard.value:g} has no recovery. List only samples that hold iron.")
            for name in given:
                if not table.cell(row, name):
                    raise Refusal(f"the {name} is missing. Give it in every row, or in none.")
            level = _label(table.cell(row, "level"))
            day = _day(table.cell(row, "day"), dates)
            samples.append(PlannedSample(standard, level, day, table.cell(row, "analyst")))
    return samples


def _day(cell: str, dates: Dates) -> str:
    """One day must have one name, or it would count as several."""
    try:
        return dates.read(cell).isoformat()
    except Refusal:
        return _label(_TIME_OF_DAY.sub("", cell))


def _label(cell: str) -> str:
    """`80`, `80.0` and `80 %` are one label."""
    number = cell.removesuffix("%").strip().replace("−", "-")
    if is_number(number):
        return f"{float(number.replace(',', '.')):.10g}"
    return " ".join(id_key(cell).split())
