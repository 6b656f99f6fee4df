"""Killing the service at random moments while files arrive."""

import random
import time
from collections import defaultdict
from dataclasses import dataclass
from threading import Thread

from qcdaemon.demo.story import write_spectra
from qcdaemon.lab.audit.verifying import verify
from tests.support.lims import Lims, issued_at
from tests.support.processes import running
from tests.support.site import eventually
from tests.support.sites import batches_of


@dataclass
class Crashes:
    mails_again: int
    revisions: int  # each of which reached the LIMS once
    handovers_cut: int  # kills that came while files were being staged or renamed


def crash(site, calm, server, kills, files):
    """Both sites get the same files; `calm` is left undisturbed."""
    rng, batches = random.Random(0), list(batches_of(site.simulator, files))
    site.edit("", server.settings())
    lims = Lims(site)
    handovers_cut = 0
    for kill in range(kills):
        share = batches[len(batches) * kill // kills : len(batches) * (kill + 1) // kills]
        head = site.lab.db.head()
        with lims.taking(), running(site) as service:
            arriving = Thread(target=_trickle, args=(site, share))
            arriving.start()
            eventually(lambda head=head: site.lab.db.head() != head)  # so that no kill is wasted on its imports
            if kill % 2:  # a handover takes milliseconds, so chance alone would seldom hit one
                lims.wait_for_a_handover(renaming=kill % 4 == 1)
            else:
                time.sleep(rng.uniform(0, 0.6))
            service.kill()
            arriving.join()
        handovers_cut += lims.is_mid_handover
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
    assert lims.revisions == issued_at(site)
    return Crashes(sum(len(sent) > 1 for sent in ids.values()), len(lims.results), handovers_cut)


def _trickle(site, batches):
    for spectrum in (spectrum for batch in batches for spectrum in batch):
        write_spectra(site.inbox, [spectrum])
        time.sleep(0.03)
