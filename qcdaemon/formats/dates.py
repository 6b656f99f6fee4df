"""Dates as people type them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta

from qcdaemon.records.errors import Refusal

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ISO = re.compile(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)(?:[T ,].*)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?:[T ,].*)?")
_NAMED = re.compile(
    r"(?:(\d\d?)\w{0,2}[-. ]+([a-z]{3})[a-z]*|([a-z]{3})[a-z]*[. ]+(\d\d?)\w{0,2})[-., ]+(\d{4}|\d\d)(?: .*)?"
)


class Dates:
    """Reads the dates of one file, in the order of day and month that its unambiguous dates show."""

    def __init__(self, cells: Iterable[str]) -> None:
        found = [(int(match[1]), int(match[3])) for match in map(_YEAR_LAST.fullmatch, cells) if match]
        self._day_first = {first > 12 for first, second in found if max(first, second) > 12}

    def read(self, cell: str) -> date:
        if parts := self._parts(cell):
            year, month, day = map(int, parts)
            with suppress(ValueError):
                if 1990 <= (found := date(year + 2000 * (year < 100), month, day)).year <= 2200:
                    return found
        raise Refusal(f'"{cell}" is not a date. Write it as 2026-03-31.')

    def _parts(self, cell: str) -> tuple[str | int, str | int, str | int] | None:
        if re.fullmatch(r"[3-7]\d{4}(\.\d+)?", cell):  # a spreadsheet's day number
            return (date(1899, 12, 30) + timedelta(float(cell))).timetuple()[:3]
        if match := _ISO.fullmatch(cell):
            return match[1], match[3], match[4]
        if (match := _NAMED.fullmatch(cell.lower())) and (match[2] or match[3]) in _MONTHS:
            return match[5], _MONTHS.index(match[2] or match[3]) + 1, match[1] or match[4]
        if not (match := _YEAR_LAST.fullmatch(cell)):
            return None
        first, second = int(match[1]), int(match[3])
        if first > 12 or first == second:
            return match[4], second, first
        if second > 12 or self._day_first == {False}:
            return match[4], first, second
        if self._day_first == {True} or (match[2] == "." and not self._day_first):
            return match[4], second, first
        raise Refusal(f'"{cell}" could be day first or month first. Write it as 2026-03-31.')
