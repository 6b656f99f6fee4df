"""What all histories share, so that each is cheap: sites to copy, and a pool of simulated spectra."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from qcdaemon.calibration.qcal import unlock
from qcdaemon.demo.simulator import PRODUCTS, Simulator
from tests.support.site import Site

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
POOL = 12
PERCENTS = {"good": 100, "borderline": 94.6, "85%": 85, "91%": 91}


class Stage:
    def __init__(self, folder, qcal, mail):
        self.folder = folder
        self.mail = mail
        self.pool = _pool(unlock(qcal))
        for is_waived in (True, False):
            site = Site(folder / "site")  # where its copies will be, since the first scan is of a path
            site.simulator.clock = START - timedelta(hours=1)
            site.activate(qcal, waive=("control",) if is_waived else ())
            site.register_control()
            site.edit("", mail.settings)
            site.work()
            site.lab.db.close()
            site.folder.rename(self._prepared(is_waived))

    def fresh_site(self, is_waived):
        shutil.rmtree(self.folder / "site", ignore_errors=True)
        site = Site(shutil.copytree(self._prepared(is_waived), self.folder / "site"))
        site.simulator.clock = START
        list(self.mail.take())
        return site

    def _prepared(self, is_waived):
        return self.folder / ("waived" if is_waived else "controlled")


def _pool(calibration):
    """By kind. Only the dirty ones are flagged, so that each is what the ledger takes it for."""
    simulator = Simulator(41)
    solutions = {kind: simulator.lot("DROPS", percent) for kind, percent in PERCENTS.items()}
    solutions["good control"] = PRODUCTS["DROPS"]
    solutions["failed control"] = PRODUCTS["DROPS"].diluted(1.1)
    solutions["dirty"] = replace(solutions["good"], grease=0.1)
    pool = {}
    for kind, solution in solutions.items():
        spectra = simulator.measure(kind, solution, POOL)
        predictions = zip(spectra, calibration.predict(spectra), strict=True)
        pool[kind] = [spectrum for spectrum, found in predictions if bool(found.flags) == (kind == "dirty")]
    return pool
