"""Searching by words: each must be found, in any order and letter case."""

import re
import unicodedata

MOST_WORDS = 12

Condition = tuple[str, list[object]]  # SQL, and its parameters


def words_of(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).split()[:MOST_WORDS]


def contains(column: str, word: str) -> Condition:
    """LIKE is quick, but knows the two cases of ASCII letters only. GLOB checks any others."""
    like = "".join(letter if letter.isascii() else "_" for letter in re.sub(r"([%_\\])", r"\\\1", word))
    sql = rf"{column} LIKE ? ESCAPE '\'"
    if word.isascii():
        return sql, [f"%{like}%"]
    return f"{sql} AND {column} GLOB ?", [f"%{like}%", f"*{''.join(map(_either_case, word))}*"]


def contains_all(column: str, text: str) -> Condition:
    return all_of([contains(column, word) for word in words_of(text)])


def all_of(conditions: list[Condition]) -> Condition:
    sql = " AND ".join(f"({condition})" for condition, _ in conditions)
    return sql or "1", [value for _, values in conditions for value in values]


def without_accents(text: str) -> str:
    """And in one letter case."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _either_case(letter: str) -> str:
    if letter in "]^":  # these mean themselves only outside brackets
        return letter
    return f"[{letter}{letter.lower()[0]}{letter.upper()[0]}]" if letter.isalpha() else f"[{letter}]"
