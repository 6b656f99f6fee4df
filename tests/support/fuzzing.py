"""Mutated files for each reader. A reader must return, or refuse with a message."""

import io
import json
import random
import warnings
import zipfile
from importlib.resources import files
from pathlib import Path

from qcdaemon.calibration import qcal
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.config import load_settings
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.simulator import Simulator
from qcdaemon.formats.opus import read_opus
from qcdaemon.formats.references import read_references
from qcdaemon.formats.spectra import read_text
from qcdaemon.formats.standards import read_standards
from qcdaemon.records.errors import Refusal
from qcdaemon.reporting.rendering import render
from tests.support import sets
from tests.support.workbooks import workbook

TOKENS = [b"\0\0\0\0", b"\xff\xff\xff\x7f", b"\xff\xff\xff\xff", b"\0\0\xc0\x7f", b"\0\0\0\x80", b"END", b"\xff\xfe"]
TOKENS += [
    t.encode() for t in ('"', ",", ";", "\t", "\n", "\r", "nan", "1e999", "-", "0", "9" * 400, "²", "٣", "[[", "{", "=")
]
VALUES = [None, True, -1, 0, 1e308, 10**30, "", "x", [], {}, [[]], {"array": "0"}, {"flag": "range"}]


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        at = rng.randrange(min(len(data), rng.choice([600, len(data), len(data)])) + 1)
        size, token = rng.choice([1, 2, 4, 8, 64]), rng.choice(TOKENS)
        start = rng.randrange(len(data) + 1)
        edits = [
            (len(token), token),
            (0, token),
            (size, b""),
            (size, rng.randbytes(size)),
            (0, data[start : start + size]),
        ]
        gone, new = rng.choice([*edits, *edits, (len(data), b"")])
        data[at : at + gone] = new
    return bytes(data)


def mutate_zip(data, rng, change=mutate):
    """Inside the archive, so that the mutation gets past its checksums."""
    source, target = zipfile.ZipFile(io.BytesIO(data)), io.BytesIO()
    chosen = rng.choice(source.namelist())
    with zipfile.ZipFile(target, "w") as archive:
        archive.comment = source.comment
        for name in source.namelist():
            member = source.read(name)
            if name == chosen:
                member = mutate_zip(member, rng) if name.endswith(".npz") else change(member, rng)
            archive.writestr(name, member)
    return target.getvalue()


def mutate_json(data, rng):
    document = json.loads(data)
    holder, key = document, "calibration"
    while isinstance(holder[key], dict | list) and holder[key] and rng.random() < 0.85:
        holder = holder[key]
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = rng.choice(VALUES)
    return json.dumps(document).encode()


def readers(scratch):
    """Each reader, and its well-formed inputs."""
    simulator, shipped = Simulator(0), files("qcdaemon.calibrations")
    (spectrum,) = simulator.measure("DROPS_B1_1", simulator.lot("DROPS"), 1)
    example = shipped.joinpath("example-simulated.qcal").read_bytes()
    model = qcal.unlock(example)

    def real(pattern):
        return [path.read_bytes() for path in sorted(sets.DATA.glob(pattern))]

    def tables(*rows):
        return ["\n".join(separator.join(map(str, row)) for row in rows).encode() for separator in ",;\t"]

    def from_file(load):
        def read(data):
            (path := scratch / "fuzz.toml").write_bytes(data)
            load(path)

        return read

    def opus(data):
        if len((found := read_opus(data, "a.0")).x):
            model.predict([found])

    def calibration(data):
        found = qcal.unlock(data)
        found.predict([spectrum])
        found.library.training()
        json.dumps(
            [found.unit.strip(), found.validation.uncertainty.at(1.0), found.validation.low < found.validation.high]
        )

    aas = tables(
        ("sample_id", "value", "unit", "dilution", "date"),
        ("A_B_1", 5.1, "mg/L", 5000, "2026-01-05"),
        ("A_C_1", 4, "ppm", 1, "13/1/26"),
    )
    aas += tables(
        ("sample_id", "standard", "absorbance", "unit"),
        *((f"S{n}", n, n / 9, "mg/L") for n in range(4)),
        ("A_B_1", "", 0.2, ""),
    )
    points = tables((1, 0.5), (2, 0.6), (3.5, 0.4), (4, 0.1)) + tables(
        ("sample_id", 1, 2, 3, 4), ("A", 0.1, 0.2, 0.3, 0.5)
    )
    points += tables(("wavenumber", "A1", "B1"), (1200, 0.1, 0.2), (1150, 0.3, 0.2), (1100, 0.1, 0.4))
    points += tables(("", "Fe", "X1200", "X1150", "X1100"), ("A", 8.7, 0.2, 0.3, 0.5))
    points += tables(("cm-1", "%T"), (1200, 99.5), (1150, 60), (1100, 80))
    head = "##JCAMP-DX=4.24\n##YUNITS=ABSORBANCE\n##FIRSTX=1200\n##LASTX=1160\n##YFACTOR=0.1\n##NPOINTS=3\n##XYDATA="
    forms = ["(X++(Y..Y))\n1200 5 6\n1160-7", "(X++(Y..Y))\n1200E0KT\n1160E4", "(XY..XY)\n1200,1;1180,2;1160,3"]
    jcamp = [f"##TITLE={'a' * 200}\n{head}{form}\n##END=".encode() for form in forms]
    book = workbook([("sample_id", "value", "unit", "dilution"), ("A_B_1", 5.1, "mg/L", 5000)])
    settings = render("qcdaemon.toml.j2", timezone="UTC", since="2026-01-01", simulated=True, quiet_seconds=3)
    return {
        "opus": (opus, [write_opus(spectrum), *real("opus/*/*.0")]),
        "spectra": (lambda data: model.predict(read_text(data, Path("a.csv"))), points),
        "jcamp": (lambda data: model.predict(read_text(data, Path("a.dx"))), jcamp),
        "workbook": (lambda data: read_references(data, "a.xlsx"), [book]),
        "standards": (
            read_standards,
            tables(("sample_id", "value", "split", "group"), ("A", 1.5, "train", "g"), ("B", 2, "test", "h")),
        ),
        "aas": (lambda data: read_references(data, "a.csv"), aas + real("aas/agilent*") + real("aas/perkin*")),
        "qcal": (calibration, [example]),
        "settings": (from_file(load_settings), [settings.encode(), settings.replace("\n# [", "\n[").encode()]),
        "recipe": (
            from_file(lambda path: load_recipe(str(path))),
            [shipped.joinpath(f"{n}.toml").read_bytes() for n in ("paper", "iron-atr")],
        ),
    }


def fuzz(name, read, inputs, seeds):
    """Returns how many were read, and how many refused."""
    counts = [0, 0]
    for seed in seeds:
        rng = random.Random(seed)
        data = rng.choice(inputs)
        if data.startswith(b"PK") and rng.random() < 0.8:
            data = mutate_zip(data, rng, rng.choice([mutate, mutate_json]) if name == "qcal" else mutate)
        else:
            data = mutate(data, rng)
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                read(qcal.seal(data) if name == "qcal" else data)
            counts[0] += 1
        except Refusal as refusal:
            assert len(str(refusal)) > 15
            counts[1] += 1
        except BaseException as error:
            error.add_note(f"reader {name}, seed {seed}")
            raise
    return counts
