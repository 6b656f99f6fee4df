"""Both format 1 files hold simulated spectra and were written by the code of that format. Never build them again."""

import hashlib
import io
import json
import zipfile
from importlib.resources import files
from pathlib import Path

import pytest

from qcdaemon.calibration import upgrades
from qcdaemon.calibration.qcal import lock, seal, unlock
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Flag, Spectrum

EXAMPLE = (files("qcdaemon.calibrations") / "example-simulated.qcal").read_bytes()
MSC = Path(__file__).with_name("format-1-msc.qcal").read_bytes()  # two pipelines, each with MSC


def document_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return json.loads(archive.read("calibration.json"))


def with_document(data, document):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer, "w") as new:
        new.comment = old.comment
        new.writestr("calibration.json", json.dumps(document))
        new.writestr("arrays.npz", old.read("arrays.npz"))
    return seal(buffer.getvalue())


def predictions(calibration):
    """Of one of its own spectra, and of the same three times as strong."""
    library = calibration.library
    return calibration.predict([Spectrum("a", "A", library.axis, gain * library.raw[1]) for gain in (1, 3)])


@pytest.mark.parametrize(
    ("data", "values", "uncertainty", "flags"),
    [
        (
            EXAMPLE,
            (8.74124148, 22.21099794),
            0.12233929,
            (Flag.LEVERAGE, Flag.RESIDUAL, Flag.NEIGHBOUR, Flag.AMPLITUDE, Flag.RANGE),
        ),
        (MSC, (9.73410549, 29.20231647), 0.21688792, (Flag.AMPLITUDE, Flag.RANGE)),
    ],
    ids=["example", "msc"],
)
def test_format_1_keeps_its_digest_and_predicts_as_it_did(data, values, uncertainty, flags):
    assert document_of(data)["format"] == 1
    calibration = unlock(data)
    good, strong = predictions(calibration)
    assert calibration.digest == hashlib.sha256(data).hexdigest()
    assert (good.value, strong.value) == pytest.approx(values, rel=1e-6)
    assert good.uncertainty == pytest.approx(uncertainty, rel=1e-6)
    assert (good.flags, strong.flags) == ((), flags)


def test_an_upgraded_calibration_is_locked_in_the_current_format():
    old = unlock(MSC)
    data = lock(old)
    assert document_of(data)["format"] == upgrades.FORMAT
    assert predictions(unlock(data)) == predictions(old)


def test_known_answers_catch_a_step_that_changes_predictions(monkeypatch):
    step = upgrades.STEPS[1]

    def faulty(document, arrays):
        step(document, arrays)
        document["calibration"]["predictor"]["pipelines"][1]["preprocessor"]["mean_spectrum"] = None

    monkeypatch.setitem(upgrades.STEPS, 1, faulty)
    with pytest.raises(Refusal, match="known answers"):
        unlock(MSC)


def test_every_older_format_has_a_step():
    assert sorted(upgrades.STEPS) == list(range(1, upgrades.FORMAT))


def test_a_newer_format_is_refused_whatever_it_holds():
    with pytest.raises(Refusal, match="Upgrade qcdaemon"):
        unlock(with_document(MSC, {"format": upgrades.FORMAT + 1}))


@pytest.mark.parametrize("number", [0, -1, 1.0, 2.5, True, "1", None, [1]])
def test_a_nonsense_format_is_refused(number):
    with pytest.raises(Refusal, match="no valid format number"):
        unlock(with_document(MSC, document_of(MSC) | {"format": number}))


def test_a_file_that_is_not_of_the_format_it_states_is_refused():
    with pytest.raises(Refusal, match="not a calibration"):
        unlock(with_document(MSC, document_of(MSC) | {"format": 2}))
