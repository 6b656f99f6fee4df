"""The reference table of a calibration: each sample's known concentration, group and split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from qcdaemon.formats.numbers import Numbers
from qcdaemon.formats.tables import Row, columns_of, has_headings, read_table, require_fit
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


class StandardsTable:
    """`factor` converts values from a row's own unit. `further` names other columns that the table may have."""

    def __init__(
        self,
        data: bytes,
        factor: Callable[[str], Decimal],
        constituents: Sequence[str] = (),
        further: Sequence[str] = (),
    ) -> None:
        required = ["sample_id", "value", *constituents]
        expected = f"header with the columns {', '.join(required)}"
        self._table = read_table(data, lambda row: has_headings(row, required), expected)
        self.rows = self._table.below
        names = (*required, "group", "product", "unit", "units", *further)
        self._at = columns_of(self._table.first, {name: name for name in names})
        self._unit = "unit" if "unit" in self._at else "units"
        self._has_units = any(self.cell(row, self._unit) for row in self.rows)
        cells = (self.cell(row, name) for row in self.rows for name in required[1:])
        self._numbers = Numbers(cells, self._table.separator)
        self._factor = factor
        self._constituents = constituents
        self._seen: set[str] = set()

    def cell(self, row: Row, name: str) -> str:
        return row.cell(self._at.get(name))

    def require_fit(self, row: Row) -> None:
        if self._table.separator == ",":
            require_fit(row, self._table.first)

    def standard(self, row: Row, split: str) -> Standard:
        """Call it once for a row: a sample that comes again is refused."""
        sample_id = self.cell(row, "sample_id")
        if not sample_id:
            raise Refusal("the sample_id is missing.")
        if id_key(sample_id) in self._seen:
            raise Refusal(f"{sample_id} is listed twice. Keep one row for each sample.")
        self._seen.add(id_key(sample_id))
        value = self._numbers.read(self.cell(row, "value"))
        if self._has_units:
            if not self.cell(row, self._unit):
                raise Refusal("the unit is missing. Give it in every row, or in none.")
            value = float(Decimal(repr(value)) * self._factor(self.cell(row, self._unit)))
        return Standard(
            sample_id=sample_id,
            value=value,
            group=id_key(self.cell(row, "group") or sample_id),
            split=split,
            product=id_key(self.cell(row, "product")),
            constituents=tuple(self._numbers.read(self.cell(row, name)) for name in self._constituents),
        )


def read_standards(
    data: bytes, constituents: Sequence[str] = (), factor: Callable[[str], Decimal] = lambda unit: Decimal(1)
) -> tuple[list[Standard], list[UnusedRow]]:
    """The standards, and the rows that their split leaves out. `factor` converts values from a row's own unit."""
    table = StandardsTable(data, factor, constituents, further=["split"])
    standards = []
    unused = []
    for row in table.rows:
        split = table.cell(row, "split").lower() or "train"
        with about(f"line {row.line}"):
            table.require_fit(row)
            if split.isdigit():
                raise Refusal(f'the split "{split}" is a number. If the value has a decimal comma, write a point.')
            if split in SPLITS:
                standards.append(table.standard(row, split))
            else:
                unused.append(UnusedRow(table.cell(row, "sample_id"), split))
    return standards, unused
