"""Numbers as people type them. A guess could be wrong by a factor of 1,000, so an ambiguous number is refused."""

import math
import re
from collections.abc import Iterable

from qcdaemon.records.errors import Refusal

_PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)  # 1,234: either 1234 or 1.234
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,'’ \xa0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.ASCII)


class Numbers:
    """Reads the numbers of one file, with the decimal mark that its unambiguous numbers show."""

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        plain = [cell for cell in cells if _PLAIN.fullmatch(cell)]
        shown = {mark for cell in plain if not _EITHER.fullmatch(cell) for mark in ".," if mark in cell}
        used = {mark for cell in plain for mark in ".," if mark in cell}
        self._marks = shown or ({","} if separator == ";" and used == {","} else {"."})

    def read(self, cell: str) -> float:
        text = cell.replace("−", "-")
        if _EITHER.fullmatch(text) and self._marks != {text[-4]}:
            decimal, whole = f"{text[:-4]}.{text[-3:]}0", text[:-4] + text[-3:]
            raise Refusal(f'"{cell}" could be a decimal or thousands. Write {decimal} or {whole}.')
        if _PLAIN.fullmatch(text):
            value = float(text.replace(",", "."))
        elif grouped := _GROUPED.fullmatch(text):
            value = float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}")
        else:
            value = math.nan
        if not math.isfinite(value):
            raise Refusal(f'"{cell}" is not a number.' if cell else "a number is missing.")
        return value


def is_number(cell: str) -> bool:
    return bool(_PLAIN.fullmatch(cell.replace("−", "-")))
