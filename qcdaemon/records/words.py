"""Wording that messages and reports share."""

from collections.abc import Sequence


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few names."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def capitalised(text: str) -> str:
    """To begin a sentence. Other capitals stay."""
    return text[:1].upper() + text[1:]


def printable(value: object) -> str:
    """One line, with no terminal codes."""
    text = str(value)
    return text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)
