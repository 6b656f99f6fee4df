"""Sample ids: the pattern that says where product, batch and sample are in a file's name."""

import re
from functools import lru_cache

from qcdaemon.records.batches import SampleName
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import id_key

DEFAULT_PATTERN = "{product}_{batch}_{sample}"
MAX_LENGTH = 255
_FIELDS = {"{product}": r"(?P<product>[^_]+?)", "{batch}": r"(?P<batch>.+)", "{sample}": r" *(?P<sample>[0-9]{1,9}) *"}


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
    """None if the id does not fit; `product` is used where the pattern has none."""
    found = compile_pattern(pattern).fullmatch(sample_id.strip()) if len(sample_id) <= MAX_LENGTH else None
    if not found:
        return None
    fields = found.groupdict()
    name = SampleName(
        fields.get("product", product or "").strip(), fields["batch"].strip(), int(fields.get("sample", 1))
    )
    return name if name.product and name.batch else None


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
