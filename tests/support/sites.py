"""Simulated sites outside pytest, and many batches to fill them."""

import tempfile
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path

import numpy as np

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.simulator import Simulator
from tests.support.site import Site

INTERFEROGRAM_POINTS = 33_000


@cache
def qcal():
    return lock(build(gather(*Simulator(700).calibration_set()), load_recipe("iron-atr"), "mg/mL"))


@contextmanager
def fresh_site(days_old=0):
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder) / "site", seed=701)
        site.wait(days=-days_old)
        site.activate(qcal())
        site.wait(days=days_old)
        with site.lab:
            yield site


def batches_of(simulator, files):
    """Three spectra a batch; one batch in twenty is low. They are measured in the past, close together."""
    simulator.interval = timedelta(seconds=0.1)
    simulator.clock -= files * simulator.interval
    for number in range(files // 3):
        yield simulator.measure(f"DROPS_B{number:06}_1", simulator.lot("DROPS", 90 if number % 20 == 7 else 100))


def write_real_size(folder, spectra):
    """About 280 KB each, as a VERTEX 70 saves them. The interferograms are noise, which nothing reads."""
    folder.mkdir(parents=True, exist_ok=True)
    for spectrum in spectra:
        noise = np.random.default_rng(round(spectrum.acquired.timestamp() * 1000)).random(INTERFEROGRAM_POINTS)
        (folder / spectrum.source).write_bytes(write_opus(spectrum, interferogram=noise))
