"""The element of each row of an AAS file. Iron is assumed only where nothing points to another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

from qcdaemon.formats.blocks import Block
from qcdaemon.formats.elements import IRON, element_in, is_clearly_element, may_be_element, mentioned
from qcdaemon.formats.layouts import OTHER_HEADINGS, PEOPLE, REMARKS
from qcdaemon.formats.tables import Row, heading

_LABELLED = re.compile(r"(?:[eé]l[eé]ment|elem|analyte?)\b[\s:=,;.]*(\w.*)", re.IGNORECASE | re.DOTALL)
_FIX = "Give each row's element in a column named element."


@dataclass(frozen=True)
class Analyte:
    """An element's symbol, or why it is not known."""

    symbol: str = ""
    doubt: str = ""


def analytes_of(blocks: Sequence[Block], sheet: str) -> tuple[dict[int, Analyte], set[int]]:
    """The analyte of each line, and the lines among the rows that are titles naming one."""
    analytes: dict[int, Analyte] = {}
    titles: set[int] = set()
    current = _in_title([sheet]) or Analyte(IRON)
    for block in blocks:
        current = _of_block(block, current, is_first=block is blocks[0])
        column = _element_column(block)
        only_iron = all(element_in(row.cell(column)) == IRON for row in block.rows if row.cell(column))
        for row in block.rows:
            if row.cell(column):
                analytes[row.line] = _named(row.cell(column))
            elif block.may_be_title(row) and (named := _in_title(row.cells)):
                current = named
                titles.add(row.line)
            elif not only_iron:
                analytes[row.line] = Analyte(doubt="its element is missing. Write its symbol, such as Fe.")
            else:
                analytes[row.line] = _hinted(block, row) or current
    return analytes, titles


def _named(cell: str) -> Analyte:
    if symbol := element_in(cell):
        return Analyte(symbol)
    return Analyte(doubt=f'the element "{cell[:40]}" is not known. Write its symbol, such as Fe.')


def _of_block(block: Block, before: Analyte, is_first: bool) -> Analyte:
    if block.section:
        return _named(block.section)
    in_heading = mentioned(block.header.cell(block.at.get("value")))
    if len(in_heading) == 1:
        return Analyte(in_heading.pop())
    named = {found for title in block.titles if (found := _in_title(title.cells))}
    if len(named) == 1:
        return named.pop()
    if named:
        return Analyte(doubt=f"the titles above line {block.header.line} name several elements. {_FIX}")
    if block.titles and not is_first and before.symbol != IRON:
        return Analyte(doubt=f"the titles above line {block.header.line} name no element. {_FIX}")
    return before


def _in_title(cells: list[str]) -> Analyte | None:
    text = " ".join(filter(None, cells))
    if labelled := _LABELLED.match(text):
        return _named(labelled[1])
    if is_clearly_element(text):
        return _named(text)
    found = mentioned(text)
    if found == {IRON}:
        return Analyte(IRON)
    if found or may_be_element(text):
        return Analyte(doubt=f'the title "{text[:40]}" may mean another element than iron. {_FIX}')
    return None


def _element_column(block: Block) -> int | None:
    """The mapped column, or else one that is headed as an element's or mostly holds elements."""
    if any(row.cell(block.at.get("element")) for row in block.rows):
        return block.at["element"]
    names = {block.at.get(key) for key in ("sample_id", "product", "batch")}
    filled: dict[int, list[str]] = {}
    for row in filterfalse(block.may_be_title, block.rows):
        for position, cell in enumerate(row.cells):
            if cell and position not in names:
                filled.setdefault(position, []).append(cell)
    found = []
    for position, cells in filled.items():
        if OTHER_HEADINGS.get(heading(block.header.cell(position))) == "element":
            return position
        if any(map(is_clearly_element, cells)) and 2 * sum(map(may_be_element, cells)) > len(cells):
            found.append(position)
    return found[0] if len(found) == 1 else None


def _hinted(block: Block, row: Row) -> Analyte | None:
    """A doubt, if one of the row's cells may name another element."""
    cells = dict(block.unmapped(row))
    if "type" in block.at:
        cells[block.at["type"]] = row.cell(block.at["type"])
    for position, cell in cells.items():
        name = heading(block.header.cell(position))
        if PEOPLE.fullmatch(name):
            continue
        found = {element_in(cell)} if may_be_element(cell) else set()
        if not REMARKS.fullmatch(name):
            found |= mentioned(cell)
        if found and IRON not in found:
            return Analyte(doubt=f'"{cell[:40]}" in {block.column_name(position)} may be another element. {_FIX}')
    return None
