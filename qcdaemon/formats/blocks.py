"""An AAS file as blocks: each has its titles, its header and its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from qcdaemon.formats.layouts import COLUMNS, OTHER_HEADINGS, Layout
from qcdaemon.formats.tables import Row, Table, heading

Cells = dict[str, str]
_HEADINGS = {*map(heading, COLUMNS), *OTHER_HEADINGS, "id", "name", "samplename", "conc", "concentration", "result"}
_HEADINGS.remove("method")  # as often a title's first word


@dataclass
class Block:
    titles: list[Row]
    header: Row  # with no cells if the layout has no header
    at: dict[str, int]  # the position of each mapped column
    fault: str = ""  # why none of its rows can be read
    section: str = ""  # the element that the layout's `section` captured
    rows: list[Row] = field(default_factory=list)

    def cells(self, row: Row) -> Cells:
        return {name: row.cell(self.at.get(name)) for name in COLUMNS}

    def name(self, row: Row) -> str:
        cells = self.cells(row)
        return cells["sample_id"] or " ".join(filter(None, (cells["product"], cells["batch"], cells["sample"])))

    def unmapped(self, row: Row) -> Iterator[tuple[int, str]]:
        """The position and text of each filled cell that the layout does not read.

        The method is among them: it is free text, and one such as "Zn flame" or "1:100" says more than its name.
        """
        read = {position for name, position in self.at.items() if name != "method"}
        return ((n, cell) for n, cell in enumerate(row.cells) if cell and n not in read)

    def column_name(self, position: int) -> str:
        name = self.header.cell(position)
        return f'the column "{name[:40]}"' if name else f"column {position + 1}"

    def may_be_title(self, row: Row) -> bool:
        """A row with no result. It is a sample's if it has a numbered name and other cells."""
        cells = self.cells(row)
        if any(cells[key].lstrip("<>+-−., ")[:1].isdigit() for key in ("value", "absorbance")):
            return False
        return sum(map(bool, row.cells)) == 1 or not any(map(str.isdigit, self.name(row)))


def blocks_of(table: Table, layout: Layout) -> list[Block]:
    blocks = [_begin(table.first, table.above, layout)]
    for row in table.below:
        last = blocks[-1]
        if layout.begins_at(row) or (not layout.section and _is_another_header(row, blocks[0])):
            titles: list[Row] = []
            while last.rows and last.may_be_title(last.rows[-1]):
                titles.append(last.rows.pop())
            blocks.append(_begin(row, titles[::-1], layout))
            if not {"sample_id", "batch"} & blocks[-1].at.keys():
                blocks[-1].at = last.at  # the best guess at its rows' names; they are refused
        else:
            last.rows.append(row)
    return blocks


def _is_another_header(row: Row, first: Block) -> bool:
    found = {heading(cell) for cell in row.cells} - {""}
    own = {heading(first.header.cell(position)) for position in first.at.values()}
    names = {heading(first.header.cell(first.at.get(key))) for key in ("sample_id", "batch")}
    if len(found & (own | _HEADINGS)) >= 2 and not any(cell[:1].isdigit() for cell in row.cells):
        return True
    return len(found) > 1 and bool(found & names) and first.may_be_title(row)


def _begin(row: Row, titles: list[Row], layout: Layout) -> Block:
    if layout.section:
        at = {name: column - 1 for name, column in layout.columns.items() if isinstance(column, int)}
        block = Block(titles, Row(row.line, [], 0), at, section=layout.element_of(row) or "")
        cells = block.cells(row)
        if 0 not in at.values() and block.name(row) and (cells["value"] or cells["absorbance"]):
            block.rows.append(row)  # some exports begin each result with its method
        return block
    block = Block(titles, row, {})
    for name in layout.columns:
        found = layout.positions(name, row)
        if name == "unit":  # exports repeat this heading; the value's own is the next one after it
            value = min(layout.positions("value", row), default=0) if "value" in layout.columns else 0
            found = sorted(found, key=lambda n: (n < value, n))[:1]
        if len(found) > 1:
            block.fault = f"line {row.line} has two columns for {row.cell(found[0])}. Rename one."
        if found:
            block.at[name] = found[0]
    if not layout.begins_at(row):
        block.fault = f"the header on line {row.line} lacks columns of the first. Save its block as a separate file."
    return block
