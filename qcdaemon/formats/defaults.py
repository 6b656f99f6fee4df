"""A default unit or dilution is used only if nothing unread in the file could be the row's own."""

import re
from collections.abc import Iterable

from qcdaemon.formats.blocks import Block
from qcdaemon.formats.elements import is_clearly_element
from qcdaemon.formats.layouts import PEOPLE, Layout
from qcdaemon.formats.tables import Row, heading

_DILUTION = re.compile(r"(?<![a-z])(dil(?![a-km-tv-z])|diln|verd[uü]|d\.?f(?![a-z]))", re.IGNORECASE)
_RATIO = re.compile(r"(?<![\w:/.])(1 ?(:|/|in) ?\d{3,}|[x×] ?\d+|\d+ ?([x×]|-?fold))(?![\w:/])", re.IGNORECASE)
_NUMBER = re.compile(r"[x×]? ?\d[\d.,'’:/ eE+]*(x|×|-?fold|ml|g|mg)?|#.+", re.IGNORECASE)  # or an error, #N/A
_UNIT = re.compile(
    r"(?<![a-z])([mµμunk]?g ?(fe ?)?/ ?\d* ?([mdµμu]?l|k?g)|[mµμun]?g m?l-1|pp[mbt])(?![a-z])", re.IGNORECASE
)
_DATE_OR_TIME = re.compile(r"\d{1,4}([./-])\d\d?\1\d{2,4}( [\d:]+)?|\d\d?:\d\d:\d\d")
# Headings of numbers that are neither a dilution nor part of one.
_OTHER_NUMBERS = re.compile(
    r"(conc|abs)?(r?sd|stdev|cv)(percent|conc)?|.*(date|time|datum|zeit)|(mean)?abs(orbance)?|int(ensity)?|signal"
    r"|wavelength(nm)?|rep(licate)?s?|n|no|nr|row|line|seq(uence)?(no)?|index|pos(ition)?|rack|tube|cup|vial|asloc"
    r"|batch|lot|instrument|uncertainty|lod|loq"
)


def dilution_doubt(block: Block, row: Row, layout: Layout) -> str:
    """Why the row's dilution is not certain; empty if it is."""
    own = row.cell(block.at.get("dilution"))
    for position, cell in _unread(block, row, layout):
        name = block.header.cell(position)
        if own:
            in_doubt = bool(_DILUTION.search(name)) and cell not in (own, "1")
        else:
            in_doubt = _may_be_dilution(cell, name, position, has_header=bool(block.header.cells))
        if in_doubt:
            return (
                f'{block.column_name(position)} is not understood, and its "{cell[:40]}" may be a dilution. '
                "Give the whole dilution in one column named dilution, or map or ignore the column in a layout."
            )
    return ""


def states_dilution(title: Row) -> bool:
    text = " ".join(title.cells)
    return bool(_DILUTION.search(text) or _RATIO.search(text))


def unit_doubt(block: Block, row: Row, layout: Layout, default: str) -> str:
    """Why the default is not surely the unit of a row that gives none; empty if it is."""
    for position, cell in _unread(block, row, layout):
        is_unit = heading(block.header.cell(position)) in ("unit", "units", "einheit") or _UNIT.fullmatch(cell)
        if is_unit and not same_unit(cell, default):
            return f'{block.column_name(position)} says "{cell[:40]}", not {default}. Map it as the unit in a layout.'
    return ""


def other_unit(titles: Iterable[Row], default: str) -> str:
    """A unit in these titles that is not the default; empty if there is none."""
    units = (found[0] for title in titles for found in _UNIT.finditer(" ".join(title.cells)))
    return next((unit for unit in units if not same_unit(unit, default)), "")


def _unread(block: Block, row: Row, layout: Layout) -> list[tuple[int, str]]:
    return [(n, cell) for n, cell in block.unmapped(row) if not layout.ignores(block.header.cell(n))]


def _may_be_dilution(cell: str, name: str, position: int, has_header: bool) -> bool:
    if _DILUTION.search(name):
        return True
    if PEOPLE.fullmatch(heading(name)):
        return False
    if _DILUTION.search(cell) or _RATIO.search(cell):
        return True
    if not name and position == 0:  # row numbers
        return False
    if not has_header and (cell == "1" or _DATE_OR_TIME.fullmatch(cell)):  # the instrument was told of no dilution
        return False
    if _OTHER_NUMBERS.fullmatch(heading(name)) or is_clearly_element(name):
        return False
    return bool(_NUMBER.fullmatch(cell))


def same_unit(one: str, other: str) -> bool:
    both = {heading(unit).replace("fe", "") for unit in (one, other)}
    return len(both) == 1 or both <= {"mgl", "mgl1", "ppm", "μgml", "ugml"}
