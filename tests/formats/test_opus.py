import json
import random
from dataclasses import replace
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from qcdaemon.calibration.acquisition import Acquisition
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.simulator import Simulator
from qcdaemon.formats.opus import read_opus
from qcdaemon.records.errors import NotOpus, NotWhole, Refusal
from qcdaemon.records.spectra import Kind
from tests.support.site import records


@pytest.fixture
def spectrum():
    simulator = Simulator(1)
    return simulator.measure("DROPS_B1_1", simulator.lot("DROPS"))[0]


@pytest.fixture
def real_files(data):
    return [(data / "opus" / e["path"], e) for e in json.loads((data / "opus" / "expected.json").read_text("utf-8"))]


def test_real_files_agree_with_two_independent_readers(real_files):
    assert len(real_files) == 36
    for path, expected in real_files:
        (found,) = records("inspect", path)
        x, y = found["x"], found["y"]
        if y:
            found |= {"n_points": len(x), "first_x": x[0], "last_x": x[-1], "y_first": y[0], "y_last": y[-1]}
            found |= {"y_middle": y[len(y) // 2], "y_sum": sum(y)}
        if expected["acquired_utc"]:
            assert datetime.fromisoformat(found["acquired"]) == datetime.fromisoformat(expected["acquired_utc"]), path
        for key in expected.keys() - {"path", "sha256", "acquired_utc"}:
            value = pytest.approx(expected[key], rel=1e-6) if isinstance(expected[key], float) else expected[key]
            assert value is None or found[key] == value, (path, key)


def test_no_truncated_copy_is_read(real_files):
    rng = random.Random(0)
    for path, _ in real_files:
        whole = path.read_bytes()
        for cut in (0, 3, 23, 500, len(whole) - 8, *(rng.randrange(len(whole) - 8) for _ in range(100))):
            with pytest.raises(NotWhole):
                read_opus(whole[:cut], path.name)


def test_a_pre_sized_copy_is_refused_unless_all_that_is_read_has_arrived(real_files):
    rng, refused = random.Random(1), 0
    for path, _ in real_files:
        whole = path.read_bytes()
        full = read_opus(whole, path.name)
        for cut in (rng.randrange(len(whole)) for _ in range(100)):
            try:
                part = read_opus(whole[:cut].ljust(len(whole), b"\0"), path.name)
            except Refusal:
                refused += 1
            else:  # only a report at the end of the file was still to come
                assert np.array_equal(part.y, full.y)
                assert (part.processing, part.measurement) == (full.processing, full.measurement)
    assert refused > 3500


def test_history_commands_say_how_the_spectrum_was_processed(data):
    def processing(name):
        return read_opus((data / "opus" / name).read_bytes(), name).processing

    assert processing("yamsys/BF_lo_01_soil_cal.0") == ("H2Ocomp",)
    assert processing("opusreader2/issue94_RT_01_1_23-02-21_13-23-54.0") == ()  # Baseline, then Restore
    assert processing("openspecy/ftir_ps.0") == ()  # a library search and Save As


@pytest.mark.parametrize("kind", [Kind.ATR, Kind.TRANSMITTANCE])
def test_kind_time_zone_and_code_page_are_kept(spectrum, kind):
    acquired = datetime(2026, 3, 4, 12, 24, 17, 732000, timezone(timedelta(hours=5.5)))
    read = read_opus(write_opus(replace(spectrum, kind=kind, acquired=acquired, sample_name="鉄 µ")), "a_b.001")
    assert (read.kind, read.acquired.isoformat(), read.sample_name) == (kind, acquired.isoformat(), "鉄 µ")
    assert read.sample_id == "a_b"


def test_a_foreign_file_is_not_called_damaged():
    with pytest.raises(NotOpus):
        read_opus(b"%PDF-1.7", "a.0")


@pytest.mark.parametrize(
    ("history", "steps"),
    [
        (("Derivative", "Normalize", "Restore"), ()),
        (("H2Ocomp", "Save", "Derivative", "Normalize", "Restore", "Cut"), ("H2Ocomp", "Cut")),
    ],
)
def test_restore_undoes_every_step_since_the_last_save(spectrum, history, steps):
    assert read_opus(write_opus(replace(spectrum, processing=history)), "a.0").processing == steps


@pytest.mark.parametrize(("shift", "steps"), [(0, ()), (1e-4, ("Baseline",))])
def test_the_channels_show_whether_a_step_touched_the_result(spectrum, shift, steps):
    data = write_opus(replace(spectrum, processing=("Baseline",), y=spectrum.y + shift), 10**-spectrum.y)
    assert read_opus(data, "a.0").processing == steps


def test_a_calibration_that_recorded_an_undone_step_still_takes_its_files(spectrum):
    undone = read_opus(write_opus(replace(spectrum, processing=("Derivative", "Normalize", "Restore"))), "a.0")
    for recorded, fits in (((), True), (("Derivative",), True), (("Normalize",), False)):
        acquisition = Acquisition("absorbance", None, recorded)
        assert acquisition.processed_alike(undone) == (not acquisition.mismatch(undone)) == fits
