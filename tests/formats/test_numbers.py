import random

from qcdaemon.formats.numbers import Numbers
from qcdaemon.records.errors import Refusal


def test_a_number_is_read_rightly_or_refused_whatever_its_style():
    rng, read = random.Random(0), 0
    for _ in range(1000):
        point, thousands = rng.choice([(".", ""), (",", ""), (".", ","), (",", "."), (",", " ")])
        values = [round(10 ** rng.uniform(-1, 7), rng.randrange(4)) for _ in range(4)] + [0.5]
        cells = [f"{v:_}".removesuffix(".0").replace(".", point).replace("_", thousands) for v in values]
        numbers = Numbers(cells, ";")
        for cell, value in zip(cells, values, strict=True):
            try:
                found = numbers.read(cell)
            except Refusal:
                continue
            assert found == value
            read += 1
    assert read > 4700
