from decimal import Decimal

import pytest

from qcdaemon.formats.planned_samples import read_planned_samples
from qcdaemon.records.errors import Refusal


def read(*rows):
    return read_planned_samples("\n".join(["Sample ID;Value;Level;Day", *rows]).encode(), lambda unit: Decimal(1))


@pytest.mark.parametrize(
    "days", [("2026-03-31 09:00", "31.03.2026"), ("1", "1,0"), ("mon", "Mon"), ("1/2/26 9:00", "1/2/26 14:30")]
)
def test_two_spellings_are_one_day_and_one_level(days):
    first, second = read(f"a;10,1;80;{days[0]}", f"b;10,2;80,0 %;{days[1]}")
    assert (first.day, first.level) == (second.day, second.level)


@pytest.mark.parametrize(
    ("row", "cause"), [("b;10;80;", "day is missing"), ("b;0;80;1", "no recovery"), ("A;10;80;2", "listed twice")]
)
def test_a_row_that_cannot_count_is_refused(row, cause):
    with pytest.raises(Refusal, match=f"line 3: .*{cause}"):
        read("a;10;80;1", row)
