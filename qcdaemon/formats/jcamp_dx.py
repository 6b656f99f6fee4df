"""JCAMP-DX files of one spectrum (McDonald and Wilks, Appl. Spectrosc. 42, 151).

The jcamp library decodes compressed lines. Its `read` is not used: that only prints when a file fails its checks.
"""

import math
import re
from pathlib import Path

import numpy as np

from qcdaemon.formats.numbers import is_number
from qcdaemon.formats.opus import without_counter
from qcdaemon.formats.points import MIN_POINTS, absorbance_of, checked_axis
from qcdaemon.formats.tables import heading
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Array, Spectrum

MAX_BYTES = 16 * 2**20
MAX_POINTS = 1_000_000
_HEADER_BYTES = 2**16
_MARK = re.compile(rb"## ?(JCAMP|XYDATA|XYPOINTS|[XY]FACTOR)", re.IGNORECASE)
_RECORD = re.compile(r"^[ \t]*##([^=\n]*)=", re.MULTILINE)
_NUMBER = re.compile(r"[+-]?(?:\d++\.?+\d*+|\.\d++)(?:[Ee][+-]\d++)?+")  # an E with no sign is a compressed digit
_PLAIN_LINE = re.compile(rf"(?:{_NUMBER.pattern}(?![\d.])[\s,;]*+)++")
_COMPRESSED_LINE = re.compile(r"[\d.]++ *+(?:[@A-Ia-i]\d*+(?:[S-Zs]\d*+)?)++(?:[%J-Rj-r]\d*+(?:[S-Zs]\d*+)?)*+")
_REPEAT = re.compile(r"([@%A-Ra-r]\d*+)([S-Zs])(\d*+)")
_USED = {"xydata", "xypoints", "npoints", "firstx", "lastx", "xfactor", "yfactor", "yunits"}
_AGAIN = "Export it again."

Records = dict[str, str]


def is_jcamp(data: bytes) -> bool:
    return bool(_MARK.search(data[:_HEADER_BYTES].replace(b"\0", b"")))


def read_jcamp(data: bytes, path: Path) -> Spectrum:
    if len(data) > MAX_BYTES:
        raise Refusal(f"it is over the limit of {MAX_BYTES >> 20} MB for a JCAMP-DX file.")
    records = _records(data)
    count = _number(records, "npoints")
    if not (MIN_POINTS <= count <= MAX_POINTS and count.is_integer()):
        raise Refusal(f"its NPOINTS must be a whole number from {MIN_POINTS} to {MAX_POINTS:,}. {_AGAIN}")
    form, *lines = (records.get("xydata") or records.get("xypoints") or "none").splitlines()
    lines = list(filter(None, map(str.strip, lines)))
    with np.errstate(all="ignore"):
        match form.replace(" ", "").upper():
            case "(X++(Y..Y))":
                x, y = _evenly_spaced(lines, records, int(count))
            case "(XY..XY)":
                x, y = _pairs(lines, records, int(count))
            case _:
                raise Refusal("this JCAMP-DX file holds no spectrum as (X++(Y..Y)) or (XY..XY). Export it as a table.")
        y = y * _number(records, "yfactor", default=1)
        _require_first_y(y, records)
    if "transmi" in records.get("yunits", "").lower() or records.get("yunits") == "%T":
        y = absorbance_of(y, records["yunits"])
    return Spectrum(str(path), without_counter(path.stem), checked_axis(x), y)


def _records(data: bytes) -> Records:
    """The text after each ##LABEL=, without comments."""
    text = data.replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")
    _, *parts = _RECORD.split(re.sub(r"\$\$.*", "", text))
    records: Records = {}
    label = ""
    for name, value in zip(parts[::2], parts[1::2], strict=True):
        label = "" if name.startswith("$") else heading(name)  # $ marks a maker's own label
        if label in _USED and label in records and records[label] != value.strip():
            raise Refusal(f"this JCAMP-DX file has {label.upper()} twice. Export each spectrum as its own file.")
        records[label] = value.strip()
    if label != "end":
        raise Refusal(f"this JCAMP-DX file is cut short: it does not close with ##END=. {_AGAIN}")
    return records


def _number(records: Records, label: str, default: float | None = None) -> float:
    if label not in records and default is not None:
        return default
    text = records.get(label, "").replace(",", ".")
    if not (is_number(text) and math.isfinite(float(text))):
        raise Refusal(f"its {label.upper()} is missing or is not a number. {_AGAIN}")
    return float(text)


def _evenly_spaced(lines: list[str], records: Records, count: int) -> tuple[Array, Array]:
    """Each line is the x of its first point, then values of y."""
    y: list[float] = []
    starts = []  # each line's x, and the number of its point
    repeats_last = False
    for line in lines:
        start, *values = _values(line, count)
        if repeats_last and values[:1] != [y.pop()]:
            raise Refusal(f'the line "{line[:20]}" does not begin with the last value of the line above. {_AGAIN}')
        starts.append((start, len(y)))
        y += values
        repeats_last = bool(re.search("[%J-Rj-r]", line))  # a line of differences is checked by the next
        if len(y) > count:
            break
    _require_count(len(y), count)
    x = np.linspace(_number(records, "firstx"), _number(records, "lastx"), count)
    factor = _number(records, "xfactor", default=1)
    written, at = np.array(starts).T
    _require_near(written * factor, x[0] + at * (x[1] - x[0]), abs(factor) + abs(x[1] - x[0]) / 4)
    return x, np.array(y)


def _pairs(lines: list[str], records: Records, count: int) -> tuple[Array, Array]:
    numbers = [number for line in lines for number in _plain_values(line)]
    _require_count(len(numbers) / 2, count)
    x = np.array(numbers[::2]) * _number(records, "xfactor", default=1)
    ends = [_number(records, "firstx", default=x[0]), _number(records, "lastx", default=x[-1])]
    _require_near(x[[0, -1]], np.array(ends), abs(x[1] - x[0]) / 2)
    return x, np.array(numbers[1::2])


def _plain_values(line: str) -> list[float]:
    if not _PLAIN_LINE.fullmatch(line):
        raise Refusal(f'the line "{line[:20]}" cannot be read as points. Export it again, uncompressed.')
    return [float(number) for number in _NUMBER.findall(line)]


def _values(line: str, most: int) -> list[float]:
    """jcamp 1.3 misreads some repeat counts, an E, and a value after a difference, so it is given none of them."""
    from jcamp import parse  # type: ignore[import-untyped]

    if not _COMPRESSED_LINE.fullmatch(line):
        return _plain_values(line)
    repeats = _REPEAT.findall(line)
    if sum(len(value) * _times(first, rest) for value, first, rest in repeats) > 12 * most:
        raise Refusal(f'the line "{line[:20]}" holds more points than NPOINTS says. {_AGAIN}')
    expanded = _REPEAT.sub(lambda found: found[1] * _times(found[2], found[3]), line)
    try:
        return parse(expanded.replace("E", "+5").replace("e", "-5"))
    except ValueError:
        return _plain_values(line)  # which refuses it


def _times(first: str, rest: str) -> int:
    return int(f"{'STUVWXYZs'.index(first) + 1}{rest[:9]}")


def _require_count(found: float, count: int) -> None:
    if found != count:
        raise Refusal(f"it has {found:.0f} points, but its NPOINTS is {count}. {_AGAIN}")


def _require_near(written: Array, expected: Array, tolerance: float) -> None:
    if not (np.abs(written - expected) <= tolerance).all():
        raise Refusal(f"the x values of its lines do not agree with its FIRSTX and LASTX. {_AGAIN}")


def _require_first_y(y: Array, records: Records) -> None:
    """This catches a missing or wrong YFACTOR. Programs round FIRSTY, and some write 0."""
    first = _number(records, "firsty", default=0)
    if first and not abs(y[0] - first) <= 0.05 * abs(first) + 0.01 * np.abs(y).max():
        raise Refusal(f"its first value is {y[0]:g}, but its FIRSTY is {first:g}. {_AGAIN}")
