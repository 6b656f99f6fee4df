"""Descriptions of revisions as CSV, Excel or JSON. Users' text never becomes a formula."""

import csv
import io
import json
from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

from qcdaemon.records.descriptions import Description

HEADINGS = Description._fields
_WIDTHS = {"batch": 14, "verdict": 13, "analyst": 16, "control": 18, "reasons": 50, "reviewed_by": 16}
_WIDTHS |= dict.fromkeys(("measured", "issued", "reviewed_at", "restored"), 19)


def as_csv(descriptions: Iterable[Description]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(HEADINGS)
    for description in descriptions:
        writer.writerow([write(cell) if (write := _FOR_CSV.get(type(cell))) else cell for cell in description])
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8


def as_xlsx(descriptions: Iterable[Description]) -> bytes:
    """Excel's dates have no time zone, so they are the site's local times."""
    from xlsxwriter import Workbook

    file = io.BytesIO()
    with Workbook(file, {"in_memory": True, "remove_timezone": True}) as book:
        sheet = book.add_worksheet("Batches")
        sheet.freeze_panes(1, 2)
        for column, heading in enumerate(HEADINGS):
            sheet.write_string(0, column, heading)
            sheet.set_column(column, column, _WIDTHS.get(heading, max(len(heading) + 2, 9)))
        decimals = [book.add_format({"num_format": f"{0:.{count}f}"}) for count in range(13)]
        date = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for row, description in enumerate(descriptions, 1):
            for column, cell in enumerate(description):
                if cell is None or cell == ():
                    continue
                if isinstance(cell, str):
                    sheet.write_string(row, column, str(cell))
                elif isinstance(cell, tuple):
                    sheet.write_string(row, column, _joined(cell))
                elif isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif isinstance(cell, Decimal):
                    sheet.write_number(row, column, float(cell), decimals[max(0, -int(cell.as_tuple().exponent))])
                elif isinstance(cell, datetime):
                    sheet.write_datetime(row, column, cell.replace(microsecond=0), date)
                else:
                    sheet.write_number(row, column, cell)
    return file.getvalue()


def as_json(description: Description) -> bytes:
    """Results and limits are strings, which keep their decimals."""
    return (json.dumps(description._asdict(), default=_text, ensure_ascii=False, indent=2) + "\n").encode()


FORMATS = {"csv": as_csv, "xlsx": as_xlsx}


def _text(value: datetime | Decimal) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    return f"{value:f}"


def _joined(items: tuple[object, ...]) -> str:
    return " | ".join(map(str, items))


def inert(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


# By exact type, since an export has a million cells. Whole numbers and None are written as they are.
_FOR_CSV: dict[type, Callable[[Any], str]] = {
    str: inert,
    tuple: lambda items: inert(_joined(items)),
    bool: lambda flag: "true" if flag else "false",
    datetime: _text,
    Decimal: _text,
}
