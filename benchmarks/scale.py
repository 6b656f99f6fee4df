"""Commands, pages, idle cost and restart on a large site: python -m benchmarks.scale [FILES [SOAK_SECONDS [KB]]]

Files have 280 KB, or else 16. With no soak, the service is not run.
"""

import sys
import time
from contextlib import closing
from datetime import timedelta

from qcdaemon.console.app import create_app
from qcdaemon.demo.method_validation import write_study
from qcdaemon.demo.simulator import Simulator
from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.plans.planning import plan_product
from qcdaemon.quality.sample_sets import Request
from qcdaemon.service.scoring import Scoring
from tests.support.console import Visitor
from tests.support.mail_server import free_port
from tests.support.plans import formula
from tests.support.processes import measured, running
from tests.support.site import eventually
from tests.support.sites import batches_of, fresh_site, qcal, write_real_size

PAGES = """/ /bench/live /held /batches /batches?text=none /batches?verdict=INVALID /batches?page=600 /trends /batches/2
/batches/2/revisions/1 /aas /checks /checks/1 /calibrations /alerts /audit /audit?words=none /audit?words=özdemir
/audit?words=qa+B000002 /aas?words=none /aas/results/1 /controls /plans/1 /plans/1/sheet
/settings /trends/yearly-review /batches?awaits_review=1 /mails/1 /validations/1 /health /batches.csv"""


def fill(site, count, write):
    """The history's reports and mails are skipped; `backlog` times those. One batch in a hundred has an AAS result."""
    for spectra in batches_of(site.simulator, count):
        write(site.inbox, spectra)
    with closing(Scoring(site.lab)) as scoring:
        while scoring.step() or scoring.is_waiting():
            pass
    site.lab.db.run("DELETE FROM to_publish")
    rows = (f"DROPS_B{number:06}_1,5,mg/L,5000\n" for number in range(0, count // 3, 100))
    (site.folder / "aas.csv").write_text("sample_id,value,unit,dilution\n" + "".join(rows))
    (site.folder / "iron.qcal").write_bytes(qcal())
    write_study(site.folder / "study", Simulator(702, start=site.now - timedelta(days=3)))


def commands(site):
    here, one = site.folder, site.inbox / "DROPS_B000001_1.0"
    study, reason = (here / "study" / "spectra", here / "study" / "reference.csv"), ("--reason", "timing")
    alone = [
        ["--help"],
        ["inspect", one],
        ["predict", here / "iron.qcal", one],
        ["validate", here / "iron.qcal", *study, "--out", here / "v.html"],
        ["calibrate", "--from", here / "iron.qcal", *study, "--out", here / "moved.qcal"],
    ]
    repeatable = [
        ["status"],
        ["batches"],
        ["batches", "--json"],
        ["doctor"],
        ["calibrations"],
        ["alerts"],
        ["control", "list"],
        ["doubt", "list"],
        ["settings", "waiting"],
        ["run", "--once"],
    ]
    once = [
        *(["reference", "add", here / "aas.csv"], ["reference", "list"], ["check"], ["digest"], ["audit", "list"]),
        *(["export", here / name] for name in ("a.csv", "a.xlsx")),
        ["export", here / "a.zip", "--product", "DROPS", "--batch", "B000001"],
        *([action, "DROPS", "B000001", *reason] for action in ("review", "rejudge")),
        ["candidate", "--name", "iron", "--out", here / "next.qcal"],
        ["plan", "SYRUP", "--excipient", "sucrose=260 mg/mL", "--out", here / "plan.csv"],
        ["control", "add", "L1", "--name", "iron", "--value", "12.5 mg/mL", *reason],
        ["maintenance", "--instrument", "vertex70", *reason],
        ["validation", "add", here / "iron.qcal", *study, *reason],
        ["validation", "sign", "1", *reason],
        ["yearly-review", "DROPS", "--out", here / "year.html"],
        ["report", "DROPS", "B000001", "--out", here / "report.pdf"],
        *(["audit", "verify"], ["backup", here / "a.backup"]),
    ]
    for arguments in (*alone, *repeatable, *once):
        config = [] if arguments in alone else ["--config", site.config]
        seconds, _ = min(measured(*arguments, *config) for _ in range(1 if arguments in (*once, *alone[3:]) else 2))
        name = " ".join(getattr(part, "name", part) for part in arguments[:2])
        print(f"  {name:28} {seconds:6.2f} s", flush=True)
    seconds, _ = measured("restore", here / "a.backup", "--config", here / "new" / "qcdaemon.toml")
    print(f"  {'restore':28} {seconds:6.2f} s")


def pages(site):
    site.edit("", f'[console]\nlisten = "127.0.0.1:{free_port()}"\n')
    site.add_accounts()
    plan_product(site.lab, "DROPS", Request(formula()), "benchmark", site.now)
    visitor, digest = Visitor(create_app(site.lab.settings), "qa"), site.records("calibrations")[0]["digest"]
    for path in (*PAGES.split(), f"/calibrations/{digest}", f"/calibrations/{digest}/report"):
        times = []
        for _ in range(3):
            started = time.perf_counter()
            assert visitor.get(path).status_code == 200, path
            times.append(time.perf_counter() - started)
        print(f"  {path.replace(digest, '…'):28} {1000 * sorted(times)[1]:6.0f} ms", flush=True)


def service(site, soak):
    def score_another(name):
        count = site.lab.db.value("SELECT max(id) FROM judgement")
        write_real_size(site.inbox, site.simulator.measure(f"DROPS_{name}_1", site.simulator.lot("DROPS")))
        eventually(lambda: site.lab.db.value("SELECT max(id) FROM judgement") > count)

    started = time.perf_counter()
    with running(site) as process:
        score_another("RESTART")
        print(f"  from launch to a new batch's verdict: {time.perf_counter() - started:.1f} s")
        time.sleep(5)
        cpu = process.cpu_seconds()
        time.sleep(soak)
        print(f"  idle: {100 * (process.cpu_seconds() - cpu) / soak:.2f}% of a core over {soak} s", flush=True)
        memory = []
        for number in range(10 * soak):
            write_real_size(site.inbox, site.simulator.measure(f"DROPS_SOAK{number}_1", site.simulator.lot("DROPS")))
            time.sleep(0.1)
            memory.append(process.megabytes())
        quarters = [round(memory[len(memory) * n // 4 - 1]) for n in range(1, 5)]
        print(f"  memory at each quarter of {len(memory)} more batches: {quarters} MB")


def main(count=20_000, soak=60, kilobytes=280):
    with fresh_site() as site:
        fill(site, count, write_real_size if kilobytes == 280 else write_spectra)
        print(f"{count} files")
        commands(site)
        pages(site)
        if soak:
            service(site, soak)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
