"""Batches as CSV or Excel, for a LIMS. Users' text never becomes a formula."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from decimal import Decimal

from qcdaemon.records.batches import BatchLine

HEADINGS = ("product", "batch", "test", "measured", "verdict", "result", "unit", "spectra", "revision")


def as_csv(lines: Iterable[BatchLine], zone: tzinfo) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in _rows(lines, zone))
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def as_xlsx(lines: Iterable[BatchLine], zone: tzinfo) -> bytes:
    from xlsxwriter import Workbook

    file = io.BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("Batches")
        sheet.freeze_panes(1, 0)
        sheet.set_column(3, 3, 26)
        decimals = [book.add_format({"num_format": f"{0:.{count}f}"}) for count in range(13)]
        for number, row in enumerate(_rows(lines, zone)):
            for column, cell in enumerate(row):
                if isinstance(cell, str):
                    sheet.write_string(number, column, cell)
                elif isinstance(cell, Decimal):
                    sheet.write_number(number, column, float(cell), decimals[-int(cell.as_tuple().exponent)])
                elif cell is not None:
                    sheet.write_number(number, column, cell)
    return file.getvalue()


FORMATS = {"csv": as_csv, "xlsx": as_xlsx}


def _rows(lines: Iterable[BatchLine], zone: tzinfo) -> Iterator[tuple[str | int | Decimal | None, ...]]:
    yield HEADINGS
    for b in lines:
        measured, result = (
            b.opened.astimezone(zone).isoformat(timespec="seconds"),
            Decimal(b.result) if b.result else None,
        )
        yield b.product, b.batch, b.test, measured, b.verdict.value, result, b.unit, b.spectra, b.revision


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
