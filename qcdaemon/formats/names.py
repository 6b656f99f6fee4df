"""Sample ids: the pattern that says where product, batch and sample are in a file's name."""

import re
from functools import lru_cache

from qcdaemon.records.batches import SampleName
from qcdaemon.records.controls import CONTROL
from qcdaemon.records.errors import Refusal
from qcdaemon.records.plans import PLAN, STANDARD, planned_name
from qcdaemon.records.spectra import id_key

DEFAULT_PATTERN = "{product}_{batch}_{sample}"
MAX_LENGTH = 255
_FIELDS = {"{product}": r"(?P<product>[^_]+?)", "{batch}": r"(?P<batch>.+)", "{sample}": r" *(?P<sample>[0-9]{1,9}) *"}


LOT = re.compile(r"[^_/\\]{1,60}")
_CONTROL = re.compile(rf"{CONTROL}_({LOT.pattern})(?:_ *([0-9]{{1,9}}))?", re.IGNORECASE)
_PLANNED = re.compile(rf"{PLAN} ?([0-9]{{1,6}})[-_ ]([0-9]{{1,4}})(?:_[0-9]{{1,3}})?", re.IGNORECASE)
_INSTRUMENT_TEST = re.compile(r"poly[ _-]?styr|^(ps|ovp|oq|pq)(?![a-z])", re.IGNORECASE)


@lru_cache(maxsize=32)
def compile_pattern(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"(\{[^{}]*\})", pattern)
    fields = parts[1::2]
    if not set(fields) <= _FIELDS.keys() or len(set(fields)) < len(fields) or "{batch}" not in fields:
        raise Refusal("a pattern has {batch} once, and may have {product} and {sample} once each.")
    if not all(parts[2:-1:2]):
        raise Refusal("put a separator, such as an underscore, between the fields.")
    return re.compile("".join(_FIELDS.get(part) or re.escape(part) for part in parts), re.IGNORECASE)


def read_name(sample_id: str, pattern: str, product: str | None = None) -> SampleName | None:
    """None if the id does not fit; `product` serves where the pattern has none. Controls and plans have theirs."""
    if planned := planned_id(sample_id):
        return SampleName(STANDARD, planned, 1)
    if (control := _CONTROL.fullmatch(sample_id.strip())) and control[1].strip():
        return SampleName(CONTROL, control[1].strip(), int(control[2] or 1))
    found = compile_pattern(pattern).fullmatch(sample_id.strip()) if len(sample_id) <= MAX_LENGTH else None
    if not found:
        return None
    fields = found.groupdict()
    name = SampleName(
        fields.get("product", product or "").strip(), fields["batch"].strip(), int(fields.get("sample", 1))
    )
    return name if name.product and name.batch else None


def planned_id(sample_id: str) -> str | None:
    """As a plan spells it: `plan1_7_1` is PLAN1-07."""
    found = _PLANNED.fullmatch(sample_id.strip())
    return planned_name(int(found[1]), int(found[2])) if found else None


def names_an_instrument_test(sample_id: str) -> bool:
    """A polystyrene film, or another test of OPUS's own qualification."""
    return bool(_INSTRUMENT_TEST.search(sample_id))


def possible_batches(sample_id: str) -> list[str]:
    """The parts of an id that fits no pattern that could be a batch's. They place nothing; they only block a PASS."""
    found: list[str] = []
    for separators in ("_", "_ ", "_ .,()-"):
        parts = re.split(f"([{separators}]+)", id_key(sample_id))[:15]
        longest = 5 if separators == "_" else 1  # a batch may itself hold underscores
        found += [
            "".join(parts[n : n + size]).strip() for size in range(1, longest + 1, 2) for n in range(0, len(parts), 2)
        ]
    return [part for part in dict.fromkeys(found) if re.search(r"\d", part) and not re.fullmatch(r"\d\d?", part)]
