"""Bruker OPUS files: a wholeness check, then brukeropus for the blocks' contents.

No reader refuses a half-written file reliably: cut before its last block, a file can yield the spectrum from before
atmospheric compensation with no error. So the directory is checked here before anything is trusted.
"""

import codecs
import math
import re
import struct
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from pathlib import PurePath
from typing import Any

import numpy as np
from brukeropus.file.parse import parse_data, parse_params

from qcdaemon.records.errors import NotOpus, NotWhole
from qcdaemon.records.spectra import Array, Kind, Spectrum

MAGIC = b"\x0a\x0a\xfe\xfe"
MAX_BYTES = 64 * 2**20
MAX_BLOCKS = 1000
MAX_PARAMETER_BYTES = 2**16

# Block types. Bit 30 marks data as first recorded: where a block exists with and without it, the latter is processed.
ORIGINAL = 1 << 30
STATUS = 0x10  # added to a data block's type, gives the type of the block that describes it
INSTRUMENT, ACQUISITION, SAMPLE, HISTORY = 0x20, 0x30, 0xA0, 0x680000
SAMPLE_CHANNEL = 0x407
BACKGROUNDS = (0x40B, 0x80B)
RESULTS = {
    0x100F: Kind.ABSORBANCE,
    0x400F: Kind.ATR,
    0x140F: Kind.TRANSMITTANCE,
    0x300F: Kind.REFLECTANCE,
    0x280F: Kind.RAMAN,
}

# History commands that leave the spectrum as it was. Any other counts as processing.
COUNTER = re.compile(r"\.\d+$")
_HARMLESS = re.compile(
    r"Measure|Save|Info|Quant|Library|QuickCompare|QualityTest|PeakPick|Integrat|Ident|Print|Plot|Sign|Unload"
)
_ROUNDING = 2e-6  # untouched real files are within 2e-7 of their channels; processed ones are 1e-2 or more away
_COMMAND = re.compile(rb"COMMAND_LINE (\w+)")
_DATE = re.compile(r"(\d{1,4})/(\d\d?)/(\d{1,4})")
_TIME = re.compile(r"(\d\d?):(\d\d):(\d\d)(\.\d+)?[^(]*(?:\(GMT([+-]\d\d?(?:\.\d+)?)\))?")

Parameters = dict[str, Any]


def without_counter(name: str) -> str:
    """A file's sample id: OPUS numbers repeats `.0`, `.1`, `.001` and so on."""
    return COUNTER.sub("", PurePath(name).name)


def read_opus(data: bytes, name: str) -> Spectrum:
    blocks = _blocks(data)
    parameters = {code: _parameters(block) for code, block in blocks.items() if _holds_parameters(code)}
    spectra = [code for code in blocks if _holds_points(code)]
    for code in spectra:
        count = parameters.get(code | STATUS, {}).get("npt")
        if not isinstance(count, int) or not 0 < 4 * count <= len(blocks[code]):
            raise _damaged("a data block does not have the points that it declares")
    instrument, history = _latest(parameters, INSTRUMENT), _latest(blocks, HISTORY)
    if not (spectra and instrument and history):
        raise _damaged("it lacks its data, its instrument block or its history")
    if history.endswith(bytes(16)):
        raise _damaged("its history ends in zeros")

    results = [code for code in spectra if code & ~ORIGINAL in RESULTS]
    result = min(reversed(results), key=lambda code: code & ORIGINAL, default=None)
    status = parameters[(result or spectra[0]) | STATUS]
    x, y = _points(blocks[result], status) if result else (np.empty(0), np.empty(0))
    sample = _latest(parameters, SAMPLE) or {}
    acquisition = _latest(parameters, ACQUISITION) or {}
    background: Parameters = next(filter(None, (_latest(parameters, code | STATUS) for code in BACKGROUNDS)), {})
    codec = _codec(sample.get("cpg"))
    resolution, scans = acquisition.get("res"), acquisition.get("nss")
    kind = RESULTS[result & ~ORIGINAL] if result else Kind.NONE
    commands = [command.decode() for command in _COMMAND.findall(history)]  # its labels are translated; these are not
    processing = _processing(commands)
    if processing and result and _is_as_measured(x, y, kind, blocks, parameters):
        processing = ()
    listed = _listed_processing(commands)
    return Spectrum(
        source=name,
        sample_id=without_counter(name),
        x=x,
        y=y,
        kind=kind,
        instrument=_text(instrument.get("ins"), codec),
        serial=_text(instrument.get("srn"), codec),
        sample_name=_text(sample.get("snm"), codec),
        operator=_text(sample.get("cnm"), codec),
        acquired=_time(status.get("dat"), status.get("tim")),
        background=_time(background.get("dat"), background.get("tim")),
        resolution=float(resolution) if _is_number(resolution) and resolution is not None else None,
        scans=scans if isinstance(scans, int) else None,
        processing=processing,
        listed_processing=listed if listed != processing else None,
        of_sample=any(code & 0xC != 0x8 for code in spectra),
    )


def read_background(data: bytes) -> tuple[Array, Array] | None:
    """The x and y of the background's single beam, if the file holds it whole."""
    blocks = _blocks(data)
    for code in (BACKGROUNDS[0] | ORIGINAL, BACKGROUNDS[0]):
        if code in blocks and code | STATUS in blocks:
            with suppress(NotWhole):
                return _points(blocks[code], _parameters(blocks[code | STATUS]))
    return None


def may_be_remains_of(damaged: bytes, data: bytes) -> bool:
    """Whether nothing in `damaged` shows a measurement other than the one in `data`."""
    old, new = (np.frombuffer(part, "<u4", min(len(damaged), len(data)) // 4) for part in (damaged, data))
    return not damaged.startswith(MAGIC) or bool(
        len(old) and np.sum((old != new) & (old != 0)) <= max(64, 0.05 * len(old))
    )


def _damaged(cause: str) -> NotWhole:
    return NotWhole(f"the OPUS file is incomplete or damaged: {cause}. Copy or save it again from OPUS.")


def _blocks(data: bytes) -> dict[int, bytes]:
    if not data.startswith(MAGIC):
        if not data.strip(b"\0") or MAGIC.startswith(data):
            raise NotWhole("the file is empty or holds only zeros. Copy or save it again from OPUS.")
        raise NotOpus("this is not an OPUS file. Save the measurement in OPUS's own format.")
    if len(data) < 24:
        raise _damaged("it ends inside its header")
    start, _capacity, count = struct.unpack_from("<3i", data, 12)
    if not (0 < count <= MAX_BLOCKS and 24 <= start <= len(data) - 12 * count):
        raise _damaged("its directory cannot be read")
    entries = [entry for entry in struct.iter_unpack("<3I", data[start : start + 12 * count]) if entry[0]]
    if any(offset < 24 or offset + 4 * words > len(data) for _, words, offset in entries):
        raise _damaged("it ends before its last block")
    if sum(4 * words for _, words, _ in entries) > 2 * len(data):
        raise _damaged("its blocks overlap")
    return {code: data[offset : offset + 4 * words] for code, words, offset in entries}


def _holds_parameters(code: int) -> bool:
    return bool(code & 0x3F0)


def _holds_points(code: int) -> bool:
    """Only single spectra count: reports, series and the directory set other bits."""
    return bool(code & 0xF) and not code & 0x3FF803F0


def _latest(blocks: dict[int, Any], code: int) -> Any:
    return blocks.get(code) or blocks.get(code | ORIGINAL)


@lru_cache(maxsize=64)  # most parameter blocks are the same in every file of a run
def _parameters(block: bytes) -> Parameters:
    position, last = 0, min(len(block), MAX_PARAMETER_BYTES) - 8
    while position <= last and block[position : position + 3] != b"END":
        words = block[position + 6] | block[position + 7] << 8
        if not block[position] or words >= 2**15:
            break
        position += 8 + 2 * words
    if block[position : position + 3] != b"END":
        raise _damaged("a parameter block has no end")
    try:
        return parse_params(block)
    except (struct.error, UnicodeDecodeError):
        raise _damaged("a parameter block cannot be read") from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _points(block: bytes, status: Parameters) -> tuple[Array, Array]:
    first, last, factor, form = status.get("fxv"), status.get("lxv"), status.get("csf", 1.0), status.get("dpf", 1)
    if not all(map(_is_number, (first, last, factor))) or first == last or form not in (1, 2):
        raise _damaged("its axis or number format is not recorded")
    with np.errstate(all="ignore"):
        stored = parse_data(block, form)[: status["npt"]].astype(np.float64)
        y = stored * factor
    low, high = float(y.min()), float(y.max())
    # Values that are not finite have no extremes to compare; the `signal` flag deals with them.
    if math.isfinite(low + high):
        for found, recorded in ((low, status.get("mny")), (high, status.get("mxy"))):
            if not isinstance(recorded, float) or not math.isclose(found, recorded, rel_tol=1e-6):
                raise _damaged("its spectrum does not match its recorded extremes")
    return _axis(status["fxv"], status["lxv"], len(y)), y


@lru_cache(maxsize=4)
def _axis(first: float, last: float, count: int) -> Array:
    """Shared by all files on one grid, and so read-only."""
    if max(abs(first), abs(last)) > 1e30:
        raise _damaged("its axis is far out of range")
    x = np.linspace(first, last, count)
    x.flags.writeable = False
    return x


@lru_cache(maxsize=8)
def _codec(code_page: object) -> str:
    try:
        return codecs.lookup(f"cp{code_page}").name
    except (LookupError, ValueError):
        return "cp1252"


def _text(value: object, codec: str) -> str | None:
    """brukeropus decodes as Latin-1 whatever the file's code page."""
    return None if value is None else str(value).encode("latin-1", "replace").decode(codec, "replace")


@lru_cache(maxsize=8)  # many spectra share a background
def _time(dat: object, tim: object) -> datetime | None:
    date, time = _DATE.match(str(dat)), _TIME.match(str(tim))
    if not date or not time:
        return None
    day, month, year = map(int, date.groups())
    if day > 31:
        day, year = year, day
    if not 1980 <= year <= 2200:
        return None
    try:
        zone = timezone(timedelta(minutes=round(60 * float(time[5] or 0))))
        whole = datetime(year, month, day, int(time[1]), int(time[2]), int(time[3]), tzinfo=zone)
    except ValueError:
        return None
    return whole + timedelta(seconds=float(time[4] or 0))


def _processing(commands: list[str]) -> tuple[str, ...]:
    """Restore undoes every step since the file was last saved."""
    steps: list[str] = []
    saved = 0
    for command in commands:
        if command == "Restore":
            del steps[saved:]
        elif command.startswith("Save"):
            saved = len(steps)
        elif not _HARMLESS.match(command):
            steps.append(command)
    return tuple(steps)


def _listed_processing(commands: list[str]) -> tuple[str, ...]:
    steps: list[str] = []
    for command in commands:
        if command == "Restore":
            del steps[-1:]
        elif not _HARMLESS.match(command):
            steps.append(command)
    return tuple(steps)


def _is_as_measured(
    x: Array, y: Array, kind: Kind, blocks: dict[int, bytes], parameters: dict[int, Parameters]
) -> bool:
    """Whether the result still equals what the sample and background channels give."""
    channels = []
    for channel in (SAMPLE_CHANNEL, BACKGROUNDS[0]):
        code = channel | ORIGINAL if channel | ORIGINAL in blocks else channel
        if code not in blocks:
            return False
        try:
            axis, values = _points(blocks[code], parameters[code | STATUS])
        except NotWhole:
            return False
        order = np.argsort(axis)
        channels.append(np.interp(x, axis[order], values[order], left=np.nan, right=np.nan))
    with np.errstate(all="ignore"):
        ratio = channels[0] / channels[1]
        expected = -np.log10(ratio) if kind in (Kind.ABSORBANCE, Kind.ATR) else ratio
        lit = (channels[1] > 0) & (ratio > 1e-4)  # OPUS clips the result where no light arrives
        return bool(2 * lit.sum() > len(x) and np.abs(y - expected)[lit].max() < _ROUNDING)
