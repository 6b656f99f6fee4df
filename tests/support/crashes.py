"""Killing the service at random moments while files arrive."""

import random
import time
from collections import defaultdict
from threading import Thread

from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.audit.verifying import verify
from tests.support.processes import running
from tests.support.site import eventually
from tests.support.sites import batches_of


def crash(site, calm, server, kills, files):
    """Both sites get the same files; `calm` is left undisturbed. Returns how many mails came twice."""
    rng, batches = random.Random(0), list(batches_of(site.simulator, files))
    site.edit("", server.settings())
    for share in (batches[len(batches) * n // kills : len(batches) * (n + 1) // kills] for n in range(kills)):
        head = site.lab.db.head()
        with running(site) as service:
            arriving = Thread(target=_trickle, args=(site, share))
            arriving.start()
            eventually(lambda head=head: site.lab.db.head() != head)  # so that no kill is wasted on its imports
            time.sleep(rng.uniform(0, 0.6))
            service.kill()
            arriving.join()
    write_spectra(calm.inbox, [spectrum for batch in batches for spectrum in batch])
    for each in (site, calm):
        each.command("run", "--once")

    def outcome(site):
        return {line.batch: (line.verdict, line.result, line.spectra, line.revision) for line in site.lines()}

    assert outcome(site) == outcome(calm) and len(outcome(site)) == len(batches)
    assert [site.lab.db.value(f"SELECT count(*) FROM {table}") for table in ("file", "result")] == [
        3 * len(batches)
    ] * 2
    assert not verify(site.lab).faults and all(line["report"] for line in site.records("batches") if line["revision"])
    ids = defaultdict(list)
    for _, message in server.received:
        if "DROPS B" in message["Subject"]:
            ids[message["Subject"]].append(message["Message-ID"])
    assert len(ids) == sum(line.revision for line in site.lines()) and all(len(set(sent)) == 1 for sent in ids.values())
    return sum(len(sent) > 1 for sent in ids.values())


def _trickle(site, batches):
    for spectrum in (spectrum for batch in batches for spectrum in batch):
        write_spectra(site.inbox, [spectrum])
        time.sleep(0.03)
