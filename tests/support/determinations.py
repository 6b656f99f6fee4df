"""Determinations with exact figures, for the rules of a method validation."""

from qcdaemon.records.calibrations import Estimate, Standard
from qcdaemon.records.method_validations import Determination


def determination(name, known, found, level="", day="1", analyst="A", flags=()):
    standard = Standard(name, known, name, "challenge")
    return Determination(standard, level or f"{known:g}", day, analyst, (Estimate(standard, found, flags, 0.1, 0.1),))


def study(levels=(8, 10, 12), days=("1", "2"), offsets=(-0.1, 0.1), recovery=100):
    """On each day, one sample of each level for each offset, which is in percent."""
    return [
        determination(f"{level} {day} {offset}", level, level * (recovery + offset) / 100, day=day)
        for level in levels
        for day in days
        for offset in offsets
    ]
