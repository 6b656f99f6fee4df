"""Writes the released files. It runs only in a checkout of commit 56551b2: see README.md."""

import json
import os
import sys
import tarfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from tests.site import Site, records

from qcdaemon.calibration.building import build
from qcdaemon.calibration.library import gather
from qcdaemon.calibration.qcal import lock
from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.simulator import Simulator, on_dirty_crystal
from qcdaemon.records import circumstances
from qcdaemon.store import batches

HOME = Path("/srv/lab")
START = datetime(2026, 1, 12, 8, tzinfo=UTC)


class Clock:
    """In place of `datetime`, so that commands run at the site's time."""

    site = None

    @classmethod
    def now(cls, zone):
        return cls.site.now if cls.site else START


class DatedSite(Site):
    def drop(self, *arguments, **options):
        spectra = super().drop(*arguments, **options)
        for spectrum in spectra:
            os.utime(self.inbox / spectrum.source, (spectrum.acquired.timestamp(),) * 2)
        return spectra


def fill(site):
    site.measure("DROPS_PASS_1")
    site.signed("qa", "review", "DROPS", "PASS")
    site.measure("SYRUP_SPARE_1", replicates=4)
    site.measure("DROPS_OOS_1", percent=90)
    site.signed("analyst", "acknowledge", site.records("alerts")[0]["alert"])
    site.measure("DROPS_CONFIRM_1", percent=94.6)
    site.measure("DROPS_INVALID_1", solution=on_dirty_crystal(site.simulator.lot("DROPS")))
    site.measure("DROPS_INCOMPLETE_1", replicates=2)
    site.measure("DROPS_INVALIDATED_1", solution=on_dirty_crystal(site.simulator.lot("DROPS")))
    site.measure("DROPS_INVALIDATED_2")
    site.signed("qa", "invalidate", "DROPS", "INVALIDATED", "--sample", 1)
    site.measure("DORPS_HELD_1", replicates=1)

    site.wait(days=1)
    site.pairs("GOOD", 6)
    assert site.check().agreement.outcome == "OK"

    site.wait(days=1)
    site.measure("DROPS_SETTLED_1", percent=93)
    site.upload(("DROPS_SETTLED_1", 96))
    site.upload(("DROPS_SETTLED_1", 95), correction="typed wrongly")
    site.signed("qa", "settle", "DROPS", "SETTLED", "--investigation", "INV-1")
    site.upload(("DROPS_CONFIRM_1", 950))
    site.signed("qa", "reference", "decide", site.records("status")[0]["held_references"][0], "reject")

    site.wait(days=7)
    site.simulator.gain = 1.035
    site.pairs("DRIFT", 7)
    assert site.check().agreement.outcome == "FAILED"
    site.measure("DROPS_SUSPENDED_1", percent=97)
    site.measure("DROPS_WAITING_1", percent=97, replicates=1)
    site.command("run", "--once")


def listed(site):
    db = site.lab.db
    return {
        "head": db.head(),
        "batches": [{key: line[key] for key in line if key != "report"} for line in site.records("batches")],
        "revisions": [
            {"test": line.test, "number": r.number, "verdict": r.judgement.verdict, "reasons": r.judgement.reasons}
            for line in site.lines()
            for r in batches.issued_revisions(db, line.test)
        ],
        "uses": {line.batch: sorted(site.judgement(line.batch).uses.values()) for line in site.lines()},
        "held": list(site.held),
        "references": site.records("reference", "list"),
        "predictions": records("predict", "iron.qcal", *sorted(Path("site/inbox").glob("*.0"))),
    }


def small_calibration():
    """A .qcal holds its spectra, so these are cut to little more than the recipe's region."""
    spectra, standards = Simulator(11).calibration_set()
    kept = (spectra[0].x > 880) & (spectra[0].x < 1520)
    cut = [replace(spectrum, x=spectrum.x[kept], y=spectrum.y[kept]) for spectrum in spectra]
    return lock(build(gather(cut, standards), load_recipe("iron-atr"), "mg/mL"))


def anonymous(member):
    mtime = min(member.mtime, Clock.now(UTC).timestamp())
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(mtime), deep=False)


def main(out):
    circumstances.datetime = Clock
    os.environ["SUDO_USER"] = "qa"
    HOME.mkdir()
    os.chdir(HOME)
    qcal = small_calibration()
    Path("iron.qcal").write_bytes(qcal)
    site = Clock.site = DatedSite(HOME / "site")
    site.activate(qcal)
    site.add_accounts()
    fill(site)
    expected = listed(site)
    site.command("backup", HOME / "site.backup")
    site.lab.db.close()
    (out / "56551b2.json").write_text(json.dumps(expected, indent=1, ensure_ascii=False) + "\n", "utf-8")
    with tarfile.open(out / "56551b2.tar.xz", "w:xz", preset=9) as archive:
        for name in ("iron.qcal", "site", "site.backup"):
            archive.add(name, filter=anonymous)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
