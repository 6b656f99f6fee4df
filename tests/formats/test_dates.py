from datetime import date

import pytest

from qcdaemon.formats.dates import Dates
from qcdaemon.records.errors import Refusal


@pytest.mark.parametrize(
    "text",
    ["2026-03-04", "2026/3/4 10:00", "04.03.26", "4 March 2026", "Mar 4th, 2026", "04-Mar-26", "20260304", "46085"],
)
def test_dates(text):
    assert Dates([]).read(text) == date(2026, 3, 4)


def test_an_ambiguous_date_needs_the_files_other_dates():
    assert Dates(["25/03/2026"]).read("04/03/2026") == Dates(["03/25/2026"]).read("03/04/2026") == date(2026, 3, 4)
    with pytest.raises(Refusal, match="day first or month first"):
        Dates([]).read("04/03/2026")


def test_a_file_has_one_order_of_day_and_month():
    assert Dates(["03.25.2026"]).read("03.04.2026") == date(2026, 3, 4)
    with pytest.raises(Refusal, match="day first or month first"):
        Dates(["03.25.2026", "25.03.2026"]).read("03.04.2026")
