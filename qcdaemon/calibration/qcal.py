"""The locked file: a zip of JSON and npz, with no pickle.

The zip's comment is the SHA-256 of every byte before it, so any change is refused. Known answers are replayed on
loading, so a numerical library that computes differently is noticed too. An older format is upgraded in memory: its
known answers are replayed all the same, and its digest stays that of the file.
"""

import hashlib
import io
import json
import zipfile
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.upgrades import FORMAT, read_format, upgrade
from qcdaemon.formats.files import read_bytes
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.spectra import Array, Flag, Indices

MAX_BYTES = 1024 * 2**20
KNOWN_ANSWERS = 5
_SEAL = 64


def lock(calibration: Calibration) -> bytes:
    """The same calibration always gives the same bytes: nothing records when or where it was built."""
    arrays: dict[str, Any] = {}
    document = {
        "format": FORMAT,
        "calibration": _pack(replace(calibration, digest=""), arrays),
        "known_answers": _answers(calibration).tolist(),
    }
    members = {f"{name}.npy": _npy(array) for name, array in arrays.items()}
    contents = {"calibration.json": json.dumps(document, allow_nan=False).encode(), "arrays.npz": _zip(members)}
    return seal(_zip(contents, comment=bytes(_SEAL)))


def seal(data: bytes) -> bytes:
    return data[:-_SEAL] + hashlib.sha256(data[:-_SEAL]).hexdigest().encode()


def unlock(data: bytes) -> Calibration:
    if not data.startswith(b"PK\x03\x04"):
        raise Refusal("this is not a calibration. Give a .qcal file that qcdaemon built.")
    if seal(data) != data:
        raise Refusal("the file was changed or damaged after it was locked. Use an intact copy, or calibrate again.")
    try:
        contents = _unzip(data)
        document = json.loads(contents["calibration.json"], parse_constant=int)  # which refuses NaN
        read_format(document)  # first, because a newer format may store its arrays in another way
        members = _unzip(contents["arrays.npz"])
        arrays = {name.removesuffix(".npy"): np.load(io.BytesIO(npy)) for name, npy in members.items()}
        upgrade(document, arrays)
        calibration: Calibration = _unpack(Calibration, document["calibration"], arrays)
        _require_consistent(calibration)
        with np.errstate(all="ignore"):
            agrees = np.allclose(_answers(calibration), document["known_answers"], rtol=1e-5, atol=1e-6)
        calibration = replace(calibration, digest=hashlib.sha256(data).hexdigest())
    except Refusal:
        raise
    except Exception as error:  # whatever is wrong inside a sealed file, the remedy is the same
        raise Refusal(f"its contents are not a calibration ({error!r:.100}). Calibrate again.") from None
    if not agrees:
        raise Refusal("it does not reproduce its known answers here. Install qcdaemon again, or calibrate again.")
    return calibration


def load_calibration(path: str | Path) -> Calibration:
    data = read_bytes(path, MAX_BYTES)
    with about(path):
        return unlock(data)


def _answers(calibration: Calibration) -> Array:
    """Values over the calibrated span, and statistics over their limits, so that one tolerance suits all."""
    model = calibration.predictor
    raw = calibration.library.raw
    values, statistics = model.evaluate(raw[:: max(1, len(raw) // KNOWN_ANSWERS)][:KNOWN_ANSWERS])
    return np.column_stack(
        [values / (model.high - model.low), statistics / np.where(model.limits > 0, model.limits, 1)]
    )


def _require_consistent(calibration: Calibration) -> None:
    """Check the parts that the known answers do not use."""
    library = calibration.library
    model = calibration.predictor
    error = calibration.validation.uncertainty
    shapes_fit = library.training().raw.shape[1:] == model.axis.shape and len(library.measurements) == len(library.raw)
    axis_rises = (
        np.array_equal(library.axis, model.axis) and np.all(np.diff(model.axis) > 0) and np.abs(model.axis).max() < 1e30
    )
    if not (shapes_fit and axis_rises and error == model.uncertainty and 0 < error.at(model.high) < 1e100):
        raise ValueError("its parts do not agree")


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    if is_dataclass(value):
        packed = {field.name: _pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"type": type(value).__name__, **packed}
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = value
        return {"array": name}
    return [_pack(item, arrays) for item in value] if isinstance(value, tuple) else value


def _unpack(kind: Any, value: Any, arrays: dict[str, Any]) -> Any:
    """Follows the dataclasses' annotations, so that a file can hold nothing but what they declare."""
    if type(value) is kind or (kind is float and type(value) is int):
        return kind(value)
    origin = get_origin(kind)
    parts = get_args(kind)
    if origin in (Union, UnionType):
        if value is None and NoneType in parts:
            return None
        options = [part for part in parts if part is not NoneType]
        if len(options) == 1:
            return _unpack(options[0], value, arrays)
        by_name = {option.__name__: option for option in options}
        return _unpack(by_name[value["type"]], value, arrays)
    if origin is tuple and isinstance(value, list):
        kinds = parts[:1] * len(value) if parts[-1] is ... else parts
        return tuple(_unpack(part, item, arrays) for part, item in zip(kinds, value, strict=True))
    if kind in (Array, Indices):
        return arrays[value["array"]].astype(np.float64 if kind == Array else np.intp, casting="same_kind", copy=False)
    if kind is Flag:
        return Flag(value)
    return kind(**{name: _unpack(part, value[name], arrays) for name, part in _annotations(kind).items()})


@cache
def _annotations(kind: type) -> dict[str, Any]:
    if not is_dataclass(kind):
        raise TypeError(f"a value is not the {kind} that belongs there")
    return get_type_hints(kind)


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _zip(members: dict[str, bytes], comment: bytes = b"") -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = comment
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return buffer.getvalue()


def _unzip(data: bytes) -> dict[str, bytes]:
    """Members are stored, not compressed, so that a file never unpacks to more than its size."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if any(member.compress_type for member in members) or sum(m.file_size for m in members) > len(data):
            raise ValueError("it is compressed")
        return {member.filename: archive.read(member) for member in members}
