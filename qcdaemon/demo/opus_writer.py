"""Spectra written as OPUS files, laid out as the instrument's software does."""

import struct
from datetime import datetime, timedelta

import numpy as np

from qcdaemon.demo.simulator import Condition, SimulatedSpectrum
from qcdaemon.formats import opus
from qcdaemon.records.spectra import Array, Spectrum

_SAMPLE_INTERFEROGRAM = 0x807
_DIRECTORY, _CAPACITY, _VERSION = 0x3400, 40, 920622.0


def write_opus(spectrum: Spectrum, sample_channel: Array | None = None, interferogram: Array | None = None) -> bytes:
    """`sample_channel` is the share of the background's light that the sample let through.

    With an `interferogram` of 33,000 points, for the sample and its background, the file has a VERTEX 70's size.
    """
    assert spectrum.acquired and spectrum.background
    result = next(code for code, kind in opus.RESULTS.items() if kind is spectrum.kind)
    condition = spectrum.condition if isinstance(spectrum, SimulatedSpectrum) else Condition()
    lamp = condition.background(spectrum.x)
    commands = ("MeasureSample", *(spectrum.processing or ()))
    history = [f"Operator:{spectrum.operator}", *(f"\t\t\tCOMMAND_LINE {command} ();" for command in commands)]
    blocks = {
        opus.ACQUISITION: _parameters(NSS=spectrum.scans, PLF="AB", RES=spectrum.resolution),
        opus.SAMPLE: _parameters(CNM=spectrum.operator, SNM=spectrum.sample_name, CPG=65001),
        **_data(opus.BACKGROUNDS[0], spectrum.x, lamp, spectrum.background),
        **_data(result, spectrum.x, spectrum.y, spectrum.acquired),
        opus.INSTRUMENT: _parameters(INS=spectrum.instrument, SRN=spectrum.serial),
        opus.HISTORY: _padded("\0".join(history).encode()),
    }
    if sample_channel is not None:
        blocks = _data(opus.SAMPLE_CHANNEL, spectrum.x, lamp * sample_channel, spectrum.acquired) | blocks
    if interferogram is not None:
        points = np.arange(len(interferogram), dtype=float)
        blocks = _data(_SAMPLE_INTERFEROGRAM, points, interferogram, spectrum.acquired) | blocks
        blocks = _data(opus.BACKGROUNDS[1], points, interferogram[::-1], spectrum.background) | blocks
    entries, offset = [struct.pack("<3I", _DIRECTORY, 3 * _CAPACITY, 24)], 24 + 12 * _CAPACITY
    for code, block in blocks.items():
        entries.append(struct.pack("<3I", code, len(block) // 4, offset))
        offset += len(block)
    header = opus.MAGIC + struct.pack("<d3i", _VERSION, 24, _CAPACITY, len(entries))
    return header + b"".join(entries).ljust(12 * _CAPACITY, b"\0") + b"".join(blocks.values())


def _data(code: int, x: Array, y: Array, time: datetime) -> dict[int, bytes]:
    stored = y.astype("<f4")
    hours = (time.utcoffset() or timedelta()) / timedelta(hours=1)
    status = _parameters(
        DPF=1,
        NPT=len(x),
        FXV=float(x[0]),
        LXV=float(x[-1]),
        CSF=1.0,
        MXY=float(stored.max()),
        MNY=float(stored.min()),
        DAT=f"{time:%d/%m/%Y}",
        TIM=f"{time:%H:%M:%S}.{time.microsecond // 1000:03} (GMT{hours:+g})",
        DXU="WN",
    )
    return {code: stored.tobytes(), code | opus.STATUS: status}


def _parameters(**values: float | str | None) -> bytes:
    block = b""
    for name, value in values.items():
        if isinstance(value, str):
            form, packed = 2, _padded(value.encode())
        elif value is not None:
            form, packed = (0, struct.pack("<i", value)) if isinstance(value, int) else (1, struct.pack("<d", value))
        else:
            continue
        block += struct.pack("<4s2h", name.encode(), form, len(packed) // 2) + packed
    return block + b"END".ljust(8, b"\0")


def _padded(text: bytes) -> bytes:
    return text + bytes(4 - len(text) % 4)
