"""A backlog against a plain script in the same run; then reports and latency: python -m benchmarks.backlog [FILES]"""

import os
import sqlite3
import sys
import time
from contextlib import closing

import brukeropusreader
import numpy as np
from sklearn.cross_decomposition import PLSRegression
from sklearn.kernel_ridge import KernelRidge

from qcdaemon.calibration.qcal import unlock
from qcdaemon.chemometrics.preprocessing import snv, within
from qcdaemon.records.system import now
from qcdaemon.store import outbox, queues
from tests.support.mail_server import MailServer
from tests.support.processes import running
from tests.support.site import eventually
from tests.support.sites import batches_of, fresh_site, qcal, write_real_size

QUIET = 0.1  # as the harness sets it


def plain_script(site):
    """brukeropusreader, scikit-learn, a synced copy and a commit for each file. No guards, verdicts or audit trail."""
    data = unlock(qcal()).library.training()
    region = within(data.axis, [(1500, 900)])
    pls = PLSRegression(3, scale=False).fit(x := snv(data.raw[:, region])[0], data.y)
    ridge = KernelRidge(kernel="rbf").fit(pls.transform(x), data.y)
    (archive := site.folder / "archive").mkdir()
    with closing(sqlite3.connect(archive / "results.sqlite")) as db:
        db.execute("CREATE TABLE result (file TEXT, value REAL)")
        started = time.perf_counter()
        for path in site.inbox.iterdir():
            y = np.array(brukeropusreader.read_file(str(path))["AB"])[::-1]
            (value,) = ridge.predict(pls.transform(snv(y[None, region])[0]))
            with (archive / path.name).open("wb") as copy:
                copy.write(path.read_bytes())
                copy.flush()
                os.fsync(copy.fileno())
            with db:
                db.execute("INSERT INTO result VALUES (?, ?)", (path.name, value))
        return time.perf_counter() - started


def backlog(count):
    server = MailServer(reads=False)
    with fresh_site() as site, server:
        site.edit("", server.settings())
        for spectra in batches_of(site.simulator, count):
            write_real_size(site.inbox, spectra)
        os.sync()
        count, started = count // 3 * 3, time.perf_counter()
        with running(site) as service:
            eventually(lambda: site.lab.db.value("SELECT max(id) FROM result") == count, 100)
            scored = time.perf_counter() - started
            eventually(lambda: not queues.to_judge(site.lab.db, now()), 100)
            judged = time.perf_counter() - started
            eventually(lambda: time.sleep(0.2) or not outbox.unsent_mail(site.lab.db), 400)
            mailed = time.perf_counter() - started
            peak = service.megabytes("VmHWM")
        plain = plain_script(site)
        print(f"{count} files of 280 KB; the plain script does {count / plain:.0f} a second, not counting its start")
        for what, seconds in (("scored and stored", scored), ("and judged", judged), ("and reported by mail", mailed)):
            print(f"  {what}, from launch: {count / seconds:.0f} a second, {plain / seconds:.1f} times as fast")
        print(f"  report and mail: {3000 * (mailed - judged) / count:.0f} ms a batch; peak memory {peak:.0f} MB")


def latency(count=60):
    server, delays, model = MailServer(), [], unlock(qcal())
    with fresh_site() as site, server:
        site.edit("", server.settings())
        with running(site):
            time.sleep(3)
            for number, spectra in enumerate(batches_of(site.simulator, 3 * count), 1):
                if any(prediction.flags for prediction in model.predict(spectra)):
                    continue  # it would wait for a fourth spectrum
                write_real_size(site.inbox, spectra[:2])
                time.sleep(0.3 + number % 7 / 10)
                write_real_size(site.inbox, spectra[2:])
                written = time.perf_counter()
                eventually(lambda: len(server.received) > len(delays))
                delays.append(time.perf_counter() - written - QUIET)
    print(f"last file to mail, less the quiet period: p95 {np.percentile(delays, 95):.2f} s, worst {max(delays):.2f} s")


if __name__ == "__main__":
    backlog(int(sys.argv[1]) if sys.argv[1:] else 5001)
    latency()
