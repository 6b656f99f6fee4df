"""Column mappings for AAS files."""

import re
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from qcdaemon.formats.settings import Section
from qcdaemon.formats.tables import Row, heading
from qcdaemon.records.errors import Refusal

# A heading, a position counted from 1, or headings of which the first that is found is used.
Column = str | Annotated[int, Field(ge=1)] | Annotated[tuple[str, ...], Field(min_length=1)]
COLUMNS = (
    *("sample_id", "product", "batch", "sample", "value", "absorbance", "unit", "dilution", "uncertainty", "date"),
    *("element", "type", "flag", "reason", "method"),
    *("undiluted", "undiluted_unit"),  # the instrument's own result for the product, from which the dilution follows
)
# Other headings for a column that a layout maps under our own name.
OTHER_HEADINGS = {
    **dict.fromkeys(("dilutionfactor", "dilfactor", "dil", "df", "totaldil", "totaldilution"), "dilution"),
    **dict.fromkeys(("element", "elem", "analyte", "analytename"), "element"),
    "units": "unit",
}
PEOPLE = re.compile(r"(analyst|operator|user|initials|technician|reviewer|.*by)(id|name)?")
REMARKS = re.compile(r"(comment|note|remark)s?")


class Layout(Section):
    name: str
    columns: dict[str, Column]
    required: tuple[str, ...] = ()  # the columns that mark a file as this layout; by default, all
    unit: str | None = None  # these two are used where the file has no such column
    dilution: float | None = Field(default=None, gt=0)
    ignore: tuple[str, ...] = ()  # headings of columns that hold no unit or dilution; * stands for any text
    skip_types: tuple[str, ...] = ("blk", "blank", "std", "standard", "lcs", "qc", "ccv", "ccb", "icv", "icb")
    section: str | None = None  # for files with no header: matches the line above each block, and captures its element
    sheet: str | None = None  # the only sheet of a workbook to read

    @field_validator("section")
    @classmethod
    def _captures_the_element(cls, pattern: str) -> str:
        try:
            if re.compile(pattern).groups == 1:
                return pattern
        except re.error:
            pass
        raise Refusal("give a regular expression with one group, which captures the element.")

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if unknown := sorted({*self.columns} - {*COLUMNS} | {*self.required} - {*self.columns}):
            raise Refusal(f"{unknown[0]} is not a mapped column. The choices are {', '.join(COLUMNS)}.")
        if not {"value", "absorbance"} & {*self.columns} or not {"sample_id", "batch"} & {*self.columns}:
            raise Refusal("map `value`, and `sample_id` or `product` and `batch`.")
        if not self.section and not self._marks():
            raise Refusal("name at least one column by its heading, or give a `section`.")
        return self

    def begins_at(self, row: Row) -> bool:
        if self.section:
            return self.element_of(row) is not None
        headings = set(map(heading, row.cells))
        return all(headings.intersection(map(heading, choices)) for choices in self._marks())

    def reads_sheet(self, name: str) -> bool:
        """Text has no sheet name."""
        return not self.sheet or not name or heading(name) == heading(self.sheet)

    def element_of(self, row: Row) -> str | None:
        """The element, if the row opens a block of a file with no header."""
        found = re.match(self.section, row.cells[0]) if self.section else None
        return found[1] or "" if found else None

    def positions(self, name: str, header: Row) -> list[int]:
        """Where the header has a mapped column."""
        column = self.columns[name]
        if isinstance(column, int):
            return [column - 1]
        headings = [heading(cell) for cell in header.cells]
        for choice in map(heading, _choices(column)):
            if choice in headings:
                return [n for n, text in enumerate(headings) if text == choice]
        return [n for n, text in enumerate(headings) if column == name and OTHER_HEADINGS.get(text) == name]

    def ignores(self, column: str) -> bool:
        return any(fnmatchcase(column.casefold(), pattern.casefold()) for pattern in self.ignore)

    def _marks(self) -> list[tuple[str, ...]]:
        columns = (self.columns[name] for name in self.required or self.columns)
        return [_choices(column) for column in columns if not isinstance(column, int)]


def _choices(column: str | tuple[str, ...]) -> tuple[str, ...]:
    return (column,) if isinstance(column, str) else column


_PLAIN: dict[str, Column] = {name: name for name in COLUMNS if not name.startswith("undiluted")}
_BY_VALUE = {name: column for name, column in _PLAIN.items() if name != "absorbance"}
_BY_ABSORBANCE = _PLAIN | {"value": "standard"}

SHIPPED = (
    Layout(name="absorbances", columns=_BY_ABSORBANCE, required=("sample_id", "absorbance", "value")),
    Layout(name="plain", columns=_BY_VALUE, required=("sample_id", "value")),
    Layout(name="plain", columns=_BY_VALUE, required=("product", "batch", "value")),
    Layout(
        name="PerkinElmer WinLab32",
        columns={
            "sample_id": "Sample ID",
            "element": ("Analyte Name", "Analyte", "Elem"),
            "value": ("Reported Conc (Calib)", "Conc (Calib)", "Mean Conc (Calib)"),
            "unit": ("Units (Calib)", "Calib Units"),
            "undiluted": ("Reported Conc (Samp)", "Conc (Samp)", "Mean Conc (Samp)"),
            "undiluted_unit": ("Units (Samp)", "Samp Units"),  # never the unit of the value
        },
        required=("sample_id", "element", "value"),
        unit="mg/L",
    ),
    Layout(
        name="Varian ICP",
        # The corrected concentration already has the dilution factor, weight and volume in it.
        columns={
            "sample_id": "Solution Label",
            "type": "Type",
            "element": "Element",
            "flag": "Flags",
            "value": "Corr Con",
            "unit": "Units",
        },
        dilution=1,
        ignore=("*",),
    ),
    Layout(
        name="Agilent flame",
        columns={"sample_id": 1, "value": 2, "unit": 4},
        section=r"M.{1,3}thode? ?: *(\w+)",
        ignore=("*",),  # the readings
    ),
)
