"""The file has simulated standards and a water blank, and was written by the code of format 1. Never rebuild it."""

import math
from pathlib import Path

import pytest

from qcdaemon.quality import gates
from qcdaemon.records.errors import Refusal
from tests.support.site import records

DISARMED = Path(__file__).with_name("format-1-blank.qcal")
REASON = ("--reason", "for a test")


def test_a_calibration_whose_guards_are_disarmed_passes_no_new_batch_until_it_is_rebuilt(
    bare_site, tmp_path, monkeypatch
):
    site = bare_site
    data = DISARMED.read_bytes()
    with pytest.raises(Refusal, match="guards gate"):
        site.activate(data)
    with monkeypatch.context() as before_the_gate:
        before_the_gate.setattr(gates, "DISARMED", math.inf)
        site.activate(data)
    site.measure("DROPS_B1_1")
    assert not site.lines() and "Build it again" in site.held["DROPS_B1_1.0"]

    (built,) = records("calibrate", "--from", DISARMED, "--out", tmp_path / "new.qcal")
    assert [line.split(":")[0] for line in built["left_out"]] == ["water"] and "1300–900" in built["pipelines"][0]
    site.command("activate", tmp_path / "new.qcal", "--name", "iron", "--waive", "control", *REASON)
    site.work()
    assert site.batch("B1").verdict == "PASS"
    site.command("audit", "verify")
