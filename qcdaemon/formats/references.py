"""AAS files: every row becomes an assay, or is skipped or refused with its reason."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import correlation, linear_regression

from qcdaemon.formats.dates import Dates
from qcdaemon.formats.layouts import COLUMNS, SHIPPED, Layout
from qcdaemon.formats.numbers import Numbers
from qcdaemon.formats.tables import Row, Table, columns_of, heading, read_table, require_fit
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Assay, Fate, RowOutcome, StandardCurve, Upload

MAX_BYTES = 16 * 2**20
MAX_ROWS = 20_000
MAX_CELL = 500
MIN_R2 = 0.99
MIN_STANDARDS = 3
_IRON = re.compile(r"(?<![a-z])(fe|iron|fer|eisen)(?![a-z])", re.IGNORECASE)
_SYMBOL = re.compile(r"[a-z]{1,2}(?![a-z])", re.IGNORECASE)
_BLANK_OR_STANDARD = re.compile(
    r"(cal(ib)?\.? ?)?(blank|blanc|blk|standard|std|zero|[ée]talon)[ _-]?[\d.]*", re.IGNORECASE
)
_EXPECTED = (
    "table of AAS results. It needs the columns sample_id, value, unit and dilution, "
    "or a [[checks.layout]] in the settings that maps its own"
)

Cells = dict[str, str]


def read_references(data: bytes, name: str, layouts: Sequence[Layout] = ()) -> Upload:
    """Rows that hold an assay come back as accepted; the site may still refuse them."""
    known = (*layouts, *SHIPPED)
    table = read_table(data, lambda row: any(layout.begins_at(row) for layout in known), _EXPECTED)
    if len(table.below) > MAX_ROWS:
        raise Refusal(f"its {len(table.below)} rows are over the limit of {MAX_ROWS}. Split the file.")
    layout = next(layout for layout in known if layout.begins_at(table.first))
    reader = _Reader(table, layout)
    return Upload(name, layout.name, tuple(reader.outcome(*row) for row in reader.rows), reader.curve)


class _Reader:
    def __init__(self, table: Table, layout: Layout) -> None:
        self._table, self._layout = table, layout
        self.rows = list(_mapped(table, layout))
        numeric = ("value", "absorbance", "dilution", "uncertainty")
        self._numbers = Numbers((cells[key] for _, cells in self.rows for key in numeric), table.separator)
        self._dates = Dates(cells["date"] for _, cells in self.rows)
        self.curve = self._fit_curve() if "absorbance" in layout.columns else None

    def outcome(self, row: Row, cells: Cells) -> RowOutcome:
        name = cells["sample_id"] or " ".join(filter(None, (cells["product"], cells["batch"], cells["sample"])))
        outcome = RowOutcome(row.line, name[:MAX_CELL], Fate.SKIPPED, self._why_skipped(cells))
        if outcome.note:
            return outcome
        try:
            outcome = replace(outcome, assay=self._assay(row, cells))  # kept if only its date is at fault
            assert outcome.assay
            dated = replace(outcome.assay, day=self._dates.read(cells["date"]) if cells["date"] else None)
            return replace(outcome, fate=Fate.ACCEPTED, assay=dated)
        except Refusal as refusal:
            return replace(outcome, fate=Fate.REFUSED, note=refusal.sentence)

    def _why_skipped(self, cells: Cells) -> str:
        if _SYMBOL.match(cells["element"]) and not _IRON.search(cells["element"]):
            return f"Another element: {cells['element'][:40]}."
        if cells["type"].lower() in map(str.lower, self._layout.skip_types):
            return f"Not a sample: {cells['type'][:40]}."
        is_standard = (self.curve and cells["value"]) or _BLANK_OR_STANDARD.fullmatch(cells["sample_id"])
        return "A blank or a standard." if is_standard else ""

    def _assay(self, row: Row, cells: Cells) -> Assay:
        if (
            self._table.separator == "," and self._layout.required
        ):  # typed by people; exports can have more cells than their header
            require_fit(row, self._table.first)
        if max(map(len, cells.values())) > MAX_CELL:
            raise Refusal(f"a cell has over {MAX_CELL} characters.")
        if cells["element"] and not _IRON.search(cells["element"]):
            raise Refusal(f'the element "{cells["element"]}" is not known. Write its symbol, such as Fe.')
        if cells["flag"]:
            raise Refusal(
                f'the instrument flagged it "{cells["flag"]}". Measure it again within the standards\' range.'
            )
        value = self._from_curve(cells, self.curve) if self.curve else self._number(cells, "value")
        unit = cells["unit"] or self._layout.unit or (self.curve.unit if self.curve else "")
        if not unit or (self.curve and heading(unit) != heading(self.curve.unit)):
            raise Refusal("its unit is not the standards'." if unit else "its unit is missing.")
        if cells["sample"] and not re.fullmatch("[0-9]{1,9}", cells["sample"]):
            raise Refusal(f'the sample "{cells["sample"]}" is not a whole number.')
        return Assay(
            value=value,
            unit=unit,
            dilution=self._number(cells, "dilution") if cells["dilution"] else self._layout.dilution,
            sample_id=cells["sample_id"],
            product=cells["product"],
            batch=cells["batch"],
            sample=int(cells["sample"]) if cells["sample"] else None,
            uncertainty=self._number(cells, "uncertainty") if cells["uncertainty"] else None,
            correction=cells["reason"],
        )

    def _number(self, cells: Cells, key: str) -> float:
        try:
            number = self._numbers.read(cells[key])
        except Refusal as refusal:
            raise Refusal(f"{key}: {refusal}") from None
        if abs(number) > 1e12 or (number < 0 and key != "absorbance") or (key == "dilution" and number < 1e-3):
            raise Refusal(f"{cells[key]} is not a possible {key}.")
        return number

    def _fit_curve(self) -> StandardCurve:
        standards = [
            (row, c) for row, c in self.rows if c["value"] and (not c["element"] or _IRON.search(c["element"]))
        ]
        points = []
        for row, cells in standards:
            try:
                points.append((self._number(cells, "value"), self._number(cells, "absorbance")))
            except Refusal as refusal:
                raise Refusal(f"line {row.line}, a standard: {refusal}") from None
        units = {heading(unit): unit for _, cells in standards if (unit := cells["unit"] or self._layout.unit)}
        if (
            len({round(x, 9) for x, _ in points}) < MIN_STANDARDS
            or len({round(y, 9) for _, y in points}) < 2
            or len(units) != 1
        ):
            raise Refusal(f"absorbances need {MIN_STANDARDS} or more different standards, all with the same unit.")
        x, y = zip(*points, strict=True)
        slope, intercept = linear_regression(x, y)
        return StandardCurve(x, y, units.popitem()[1], slope, intercept, correlation(x, y) ** 2)

    def _from_curve(self, cells: Cells, curve: StandardCurve) -> float:
        if not (curve.r2 >= MIN_R2 and curve.slope > 0):
            raise Refusal(
                f"the standards must give a rising line with R² ≥ {MIN_R2}; theirs is {curve.r2:.4f}. Run them again."
            )
        absorbance, low, high = self._number(cells, "absorbance"), min(curve.absorbances), max(curve.absorbances)
        value = (absorbance - curve.intercept) / curve.slope
        if not low <= absorbance <= high or value < 0:
            raise Refusal(f"its absorbance is outside the standards' range, {low:g}–{high:g}. Use another dilution.")
        return value


def _mapped(table: Table, layout: Layout) -> Iterator[tuple[Row, Cells]]:
    """Each data row, with its cells under our names."""
    named = {name: column for name, column in layout.columns.items() if isinstance(column, str)}
    unit = named.pop("unit", None)
    at = columns_of(table.first, named) | {name: n - 1 for name, n in layout.columns.items() if isinstance(n, int)}
    # Exports repeat the heading of a unit; the value's own is the next one after it.
    if units := [n for n, cell in enumerate(table.first.cells) if unit and heading(cell) == heading(unit)]:
        at["unit"] = min(units, key=lambda n: (n < at.get("value", 0), n))
    element = layout.element_of(table.first)
    for row in table.below:
        if layout.begins_at(row) and (layout.section or row.cells == table.first.cells):
            element = layout.element_of(row)
        else:
            cells = {name: row.cell(at.get(name)) for name in COLUMNS}
            yield row, cells | {"element": cells["element"] or element or ""}
