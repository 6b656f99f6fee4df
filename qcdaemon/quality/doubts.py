"""Which doubts to raise and to close, from the grounds that the records give today."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from qcdaemon.records.doubts import Closure, Doubt, Ground


@dataclass(frozen=True)
class DoubtChanges:
    to_raise: list[Ground]
    to_close: list[Doubt]


def doubt_changes(grounds: Iterable[Ground], known: Sequence[Doubt], is_signed: bool, is_settled: bool) -> DoubtChanges:
    """`is_signed` says that QA has just acted on the test, which covers any doubt whose ground that removed."""
    by_key: dict[str, Ground] = {}
    for ground in grounds:
        by_key.setdefault(ground.key, ground)
    answered = {doubt.ground.key for doubt in known if doubt.is_open or is_answered(doubt, is_settled)}
    gone = [doubt for doubt in known if doubt.is_open and doubt.ground.key not in by_key]
    return DoubtChanges(
        to_raise=[ground for key, ground in by_key.items() if key not in answered],
        to_close=[doubt for doubt in gone if doubt.ground.cause.closes_itself or is_signed],
    )


def is_answered(doubt: Doubt, is_settled: bool) -> bool:
    """Whether QA has signed for its ground. A ground that went by itself and came back needs a new doubt."""
    return doubt.closure is Closure.SIGNED or (doubt.closure is Closure.SETTLED and is_settled)
