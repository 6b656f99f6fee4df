"""AAS files: every row becomes an assay, or is skipped or refused with its reason."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from statistics import correlation, linear_regression
from typing import TypeVar

from qcdaemon.formats.analytes import analytes_of
from qcdaemon.formats.blocks import Block, Cells, blocks_of
from qcdaemon.formats.dates import Dates
from qcdaemon.formats.defaults import dilution_doubt, other_unit, same_unit, states_dilution, unit_doubt
from qcdaemon.formats.elements import IRON
from qcdaemon.formats.layouts import SHIPPED, Layout
from qcdaemon.formats.numbers import Numbers
from qcdaemon.formats.tables import Row, Table, heading, read_tables, require_fit, require_one
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Assay, Fate, RowOutcome, Skip, StandardCurve, Upload
from qcdaemon.records.words import printable

MAX_BYTES = 16 * 2**20
MAX_CELL = 500
MIN_R2 = 0.99
MIN_STANDARDS = 3
_RUN_WORD = (
    r"(blank|blanc|blk|standard|std|zero|[ée]talon|cal(ib(ration)?)?"
    r"|reslope|recal|rinse|wash|qc|check|chk|[ci]c[vb]|lcs)"
)
_AMOUNT = r"\d{1,4}([.,]\d+)? ?(pp[mb]|[mµμu]g/m?l)?"
# Such as Sample Blank, Calib Std 1 or QC 5 ppm. Such a row still counts against a batch that it may name.
_NOT_A_SAMPLE = re.compile(
    rf"((sample|reagent|method|acid|fe) )?({_RUN_WORD}[ ._-]{{0,2}}){{1,3}}({_AMOUNT}( {_AMOUNT})?)?",
    re.IGNORECASE,
)
_DILUTION = re.compile(r"(?:1 ?(?::|/|in) ?|[x×] ?)([1-9].*)|([1-9].*?) ?(?:[x×]|-?fold)", re.IGNORECASE)
_EXPECTED = (
    "table of AAS results. It needs the columns sample_id, value, unit and dilution, "
    "or a [[checks.layout]] in the settings that maps its own"
)

T = TypeVar("T")


def read_references(data: bytes, name: str, layouts: Sequence[Layout] = ()) -> Upload:
    """Sound rows come back as accepted; the site may still refuse them. Others have an assay if it can be read."""
    known = (*layouts, *SHIPPED)
    tables = read_tables(data, lambda row: any(layout.begins_at(row) for layout in known), _EXPECTED)
    laid_out = [(table, next(each for each in known if each.begins_at(table.first))) for table in tables]
    chosen = [(table, layout) for table, layout in laid_out if layout.reads_sheet(table.sheet)]
    if not chosen:
        layout = laid_out[0][1]
        raise Refusal(f'found no results on a sheet named "{layout.sheet}", which the layout "{layout.name}" reads.')
    faults: list[Refusal] = []
    _attempt(faults, lambda: require_one([table for table, _ in chosen], ", or name the sheet in a layout"))
    readers = [_Reader(table, layout) for table, layout in chosen]
    rows = tuple(outcome for reader in readers for outcome in reader.outcomes(faults))
    return Upload(name, readers[0].layout.name, rows, readers[0].curve)


def _attempt(faults: list[Refusal], read: Callable[[], T]) -> T | None:
    try:
        return read()
    except Refusal as refusal:
        faults.append(refusal)
        return None


class _Reader:
    def __init__(self, table: Table, layout: Layout) -> None:
        self.layout = layout
        self._separator = table.separator
        self._blocks = blocks_of(table, layout)
        self._analytes, self._element_titles = analytes_of(self._blocks, table.sheet)
        self._rows = [(row, block.cells(row)) for block in self._blocks for row in block.rows]
        numeric = ("value", "absorbance", "dilution", "uncertainty", "undiluted")
        self._numbers = Numbers((cells[key] for _, cells in self._rows for key in numeric), table.separator)
        self._dates = Dates(cells["date"] for _, cells in self._rows)
        self._curve_faults: list[Refusal] = []
        self.curve = _attempt(self._curve_faults, self._fit_curve) if "absorbance" in layout.columns else None

        # A title, or a note among the rows, may speak for any row of the file.
        notes = [row for block in self._blocks for row in block.titles]
        notes += [row for block in self._blocks for row in block.rows if block.may_be_title(row)]
        self._dilution_note = next(filter(states_dilution, notes), None)
        self._default_unit = layout.unit or (self.curve.unit if self.curve else "")
        self._noted_unit = other_unit(notes, self._default_unit)

    def outcomes(self, file_faults: list[Refusal]) -> Iterator[RowOutcome]:
        for before, block in zip([None, *self._blocks], self._blocks, strict=False):
            if before:
                yield from (_title(before, row) for row in block.titles)
            for row in block.rows:
                if row.line in self._element_titles:
                    yield _title(block, row)
                else:
                    yield _with_cells(self._outcome(block, row, file_faults), block, row)

    def _outcome(self, block: Block, row: Row, file_faults: list[Refusal]) -> RowOutcome:
        name = block.name(row)[:MAX_CELL]
        if block.fault:
            return RowOutcome(row.line, name, Fate.REFUSED, Refusal(block.fault).sentence)
        analyte = self._analytes[row.line]
        if analyte.symbol not in ("", IRON):
            note = f"Another element: {analyte.symbol}."
            return RowOutcome(row.line, name, Fate.SKIPPED, note, skip=Skip.OTHER_ELEMENT)
        faults = list(file_faults)
        if analyte.doubt:
            faults.append(Refusal(analyte.doubt))
        assay = _attempt(faults, lambda: self._assay(block, row, faults))
        if note := self._why_not_a_sample(block.cells(row)):
            return RowOutcome(row.line, name, Fate.SKIPPED, note, assay, skip=Skip.NOT_A_SAMPLE)
        if faults:
            return RowOutcome(row.line, name, Fate.REFUSED, faults[0].sentence, assay)
        return RowOutcome(row.line, name, Fate.ACCEPTED, "", assay)

    def _why_not_a_sample(self, cells: Cells) -> str:
        if cells["type"].lower() in map(str.lower, self.layout.skip_types):
            return f"Not a sample: {cells['type'][:40]}."
        if self._is_standard(cells) or _NOT_A_SAMPLE.fullmatch(cells["sample_id"]):
            return "A blank, a standard or a QC solution."
        return ""

    def _is_standard(self, cells: Cells) -> bool:
        return "absorbance" in self.layout.columns and bool(cells["value"])

    def _assay(self, block: Block, row: Row, faults: list[Refusal]) -> Assay:
        """Refuses a row with no value or unit. Any other cell at fault is left out, and added to `faults`."""
        cells = block.cells(row)
        if self._separator == "," and self.layout.required:  # typed by people; exports can outrun their header
            require_fit(row, block.header)
        if max(map(len, cells.values())) > MAX_CELL:
            raise Refusal(f"a cell has over {MAX_CELL} characters.")
        if flag := cells["flag"]:
            faults.append(
                Refusal(f'the instrument flagged it "{flag}". Measure it again within the standards\' range.')
            )
        assay = Assay(
            value=self._value(cells),
            unit=self._unit(block, row),
            dilution=_attempt(faults, lambda: self._dilution(block, row)),
            sample_id=cells["sample_id"],
            product=cells["product"],
            batch=cells["batch"],
            correction=cells["reason"],
            method=" ".join(printable(cells["method"]).split()) or None,
        )
        if cells["sample"]:
            assay = replace(assay, sample=_attempt(faults, lambda: _whole_number(cells["sample"])))
        if cells["uncertainty"]:
            assay = replace(assay, uncertainty=_attempt(faults, lambda: self._number(cells, "uncertainty")))
        if cells["date"]:
            assay = replace(assay, day=_attempt(faults, lambda: self._dates.read(cells["date"])))
        return assay

    def _value(self, cells: Cells) -> float:
        if self._is_standard(cells) or "absorbance" not in self.layout.columns:
            return self._number(cells, "value")
        if not self.curve:
            raise Refusal(str(self._curve_faults[0]))
        return self._from_curve(cells, self.curve)

    def _unit(self, block: Block, row: Row) -> str:
        own = row.cell(block.at.get("unit"))
        unit = own or self._default_unit
        if not unit:
            raise Refusal("its unit is missing.")
        if self.curve and heading(unit) != heading(self.curve.unit):
            raise Refusal("its unit is not the standards'.")
        if own:
            return own
        if self._noted_unit and not self.curve:
            raise Refusal(f"a title says {self._noted_unit}, not {unit}. Give each row's unit in a column.")
        if doubt := unit_doubt(block, row, self.layout, unit):
            raise Refusal(doubt)
        return unit

    def _dilution(self, block: Block, row: Row) -> float | None:
        if doubt := dilution_doubt(block, row, self.layout):
            raise Refusal(doubt)
        cells = block.cells(row)
        if cells["dilution"]:
            written = _DILUTION.fullmatch(cells["dilution"])  # as 1:5000, x5000 or 5000x
            return self._number({"dilution": written[1] or written[2]} if written else cells, "dilution")
        if cells["undiluted"] and (dilution := self._dilution_applied(cells)):
            return dilution
        if self._dilution_note:
            raise Refusal(f"line {self._dilution_note.line} may give a dilution. Give each row's in a column.")
        return self.layout.dilution

    def _dilution_applied(self, cells: Cells) -> float | None:
        """The dilution that the instrument was told of; None if it was told of none."""
        value = self._value(cells)
        undiluted = self._number(cells, "undiluted")
        if undiluted == value or not value:
            return None
        unit = cells["unit"] or self._default_unit
        if not same_unit(cells["undiluted_unit"], unit):
            raise Refusal(
                f"its concentration in sample units is not in {unit}, so its dilution is not known. "
                "Export both in one unit, or leave that column out."
            )
        return self._number({"dilution": f"{undiluted / value:.5e}"}, "dilution")

    def _number(self, cells: Cells, key: str) -> float:
        try:
            number = self._numbers.read(cells[key])
        except Refusal as refusal:
            raise Refusal(f"{key}: {refusal}") from None
        if abs(number) > 1e12 or (number < 0 and key != "absorbance") or (key == "dilution" and number < 1e-3):
            raise Refusal(f"{cells[key]} is not a possible {key}.")
        return number

    def _fit_curve(self) -> StandardCurve:
        iron = {line for line, analyte in self._analytes.items() if analyte.symbol == IRON}
        standards = [(row, cells) for row, cells in self._rows if cells["value"] and row.line in iron]
        points = []
        for row, cells in standards:
            try:
                points.append((self._number(cells, "value"), self._number(cells, "absorbance")))
            except Refusal as refusal:
                raise Refusal(f"line {row.line}, a standard: {refusal}") from None
        units = {heading(unit): unit for _, cells in standards if (unit := cells["unit"] or self.layout.unit)}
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


def _with_cells(outcome: RowOutcome, block: Block, row: Row) -> RowOutcome:
    if outcome.assay or outcome.skip is Skip.OTHER_ELEMENT:
        return outcome
    cells = block.cells(row)
    is_empty = not any((block.fault, cells["value"], cells["absorbance"], cells["flag"], *block.unmapped(row)))
    return replace(outcome, cells=";".join(row.cells)[:MAX_CELL], is_empty=is_empty)


def _title(block: Block, row: Row) -> RowOutcome:
    name = block.name(row) or " ".join(row.cells).strip()
    return RowOutcome(row.line, name[:MAX_CELL], Fate.SKIPPED, "A title, with no result.", skip=Skip.NOT_A_SAMPLE)


def _whole_number(sample: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", sample):
        raise Refusal(f'the sample "{sample}" is not a whole number.')
    return int(sample)
