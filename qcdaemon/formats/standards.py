"""The reference table of a calibration: each sample's known concentration, group and split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from qcdaemon.formats.numbers import Numbers
from qcdaemon.formats.tables import columns_of, has_headings, read_table, require_fit
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.spectra import id_key

MAX_BYTES = 16 * 2**20
SPLITS = ("train", "test", "challenge")


@dataclass(frozen=True)
class UnusedRow:
    """A row whose split is none of SPLITS."""

    sample_id: str
    split: str


def read_standards(
    data: bytes, constituents: Sequence[str] = (), factor: Callable[[str], Decimal] = lambda unit: Decimal(1)
) -> tuple[list[Standard], list[UnusedRow]]:
    """The standards, and the rows that their split leaves out. `factor` converts values from a row's own unit."""
    required = ["sample_id", "value", *constituents]
    table = read_table(data, lambda row: has_headings(row, required), f"header with the columns {', '.join(required)}")
    at = columns_of(table.first, {name: name for name in (*required, "group", "split", "product", "unit", "units")})
    unit_at = at.get("unit", at.get("units"))
    has_units = any(row.cell(unit_at) for row in table.below)
    numbers = Numbers((row.cell(at[name]) for row in table.below for name in required[1:]), table.separator)
    standards: dict[str, Standard] = {}
    unused = []
    for row in table.below:
        sample_id = row.cell(at["sample_id"])
        split = row.cell(at.get("split")).lower() or "train"
        with about(f"line {row.line}"):
            if table.separator == ",":
                require_fit(row, table.first)
            if split.isdigit():
                raise Refusal(f'the split "{split}" is a number. If the value has a decimal comma, write a point.')
            if split not in SPLITS:
                unused.append(UnusedRow(sample_id, split))
                continue
            if not sample_id:
                raise Refusal("the sample_id is missing.")
            if id_key(sample_id) in standards:
                raise Refusal(f"{sample_id} is listed twice. Keep one row for each sample.")
            value = numbers.read(row.cell(at["value"]))
            if has_units:
                if not row.cell(unit_at):
                    raise Refusal("the unit is missing. Give it in every row, or in none.")
                value = float(Decimal(repr(value)) * factor(row.cell(unit_at)))
            standards[id_key(sample_id)] = Standard(
                sample_id=sample_id,
                value=value,
                group=id_key(row.cell(at.get("group")) or sample_id),
                split=split,
                product=id_key(row.cell(at.get("product"))),
                constituents=tuple(numbers.read(row.cell(at[name])) for name in constituents),
            )
    return list(standards.values()), unused
