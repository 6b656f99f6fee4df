"""Batch ids that people would take for one another."""

import re
import unicodedata

from qcdaemon.records.spectra import id_key

_LONG = 4  # an id of this length is told even inside a word


def plain_id(text: str) -> str:
    """In capitals, without invisible characters, and with variant forms such as wide digits made ordinary."""
    if text.isascii() and text.isprintable():
        return id_key(text)
    ordinary = unicodedata.normalize("NFKC", text)
    return id_key("".join(letter for letter in ordinary if unicodedata.category(letter) not in ("Cf", "Cc", "Mn")))


def are_similar(one: str, other: str) -> bool:
    """One is the other, or the other followed by a non-digit and anything: B24017R, but not B240171."""
    short, long = sorted((plain_id(one), plain_id(other)), key=len)
    return bool(short) and long.startswith(short) and not long[len(short) : len(short) + 1].isdigit()


def contains_id(text: str, batch: str) -> bool:
    """Both are plain ids. B100 is in TEST_B100_1 and in TESTB100R, but not in B1001."""
    before = ""
    if len(batch) < _LONG:
        before = r"(?<![^\W_])"
    elif batch[0].isdigit():
        before = r"(?<!\d)"
    after = r"(?!\d)" if batch[-1:].isdigit() else r"(?![^\W_])"
    return bool(batch and re.search(before + re.escape(batch) + after, text))
