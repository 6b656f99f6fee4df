"""Killing the service at random moments: while files arrive, and during a handover, a backup or a migration."""

import random
import shutil
import time
from collections import defaultdict
from dataclasses import dataclass
from threading import Thread

from qcdaemon.lab.audit.verifying import verify
from qcdaemon.lab.site import DATABASE
from qcdaemon.service.schedule import back_up_if_due
from tests.support.lims import Lims, issued_at
from tests.support.processes import launched, running
from tests.support.released import unpack
from tests.support.site import Site, command, eventually
from tests.support.sites import batches_of, write_real_size


@dataclass
class Crashes:
    mails_again: int
    revisions: int  # each of which reached the LIMS once
    handovers_cut: int  # kills that came while files were being staged or renamed
    backups_cut: int


def crash(site, calm, qcal, server, kills, files):
    """Both sites are new, and get the same files; `calm` is left undisturbed."""
    for each in (site, calm):
        each.wait(days=-2)  # so that a backup is due
        each.activate(qcal)
        each.wait(days=2)
    rng, batches = random.Random(0), list(batches_of(site.simulator, files))
    site.edit("", server.settings() + '[backup]\nfolder = "backups"\n')
    lims = Lims(site)
    handovers_cut = backups_cut = 0
    for kill in range(kills):
        share = batches[len(batches) * kill // kills : len(batches) * (kill + 1) // kills]
        head = site.lab.db.head()
        is_in_backup = kill % 6 == 2
        if is_in_backup:
            site.lab.db.run("DELETE FROM period WHERE job = 'backup'")
            for draft in _drafts(site):
                draft.unlink()
        with lims.taking(), running(site) as service:
            arriving = Thread(target=_trickle, args=(site, share))
            arriving.start()
            if is_in_backup:
                eventually(lambda: _drafts(site))
                time.sleep(rng.uniform(0, 0.15))
            else:
                eventually(lambda head=head: site.lab.db.head() != head)  # so that no kill is wasted on its imports
                if kill % 2:  # a handover takes milliseconds, so chance alone would seldom hit one
                    lims.wait_for_a_handover(renaming=kill % 4 == 1)
                else:
                    time.sleep(rng.uniform(0, 0.6))
            service.kill()
            service.wait()
            arriving.join()
        handovers_cut += lims.is_mid_handover
        backups_cut += is_in_backup and bool(_drafts(site))
    write_real_size(calm.inbox, [spectrum for batch in batches for spectrum in batch])
    for each in (site, calm):
        each.command("run", "--once")

    assert _outcome(site) == _outcome(calm) and len(_outcome(site)) == len(batches)
    for table in ("file", "result"):
        assert site.lab.db.value(f"SELECT count(*) FROM {table}") == 3 * len(batches)
    assert not verify(site.lab).faults and all(line["report"] for line in site.records("batches") if line["revision"])
    ids = defaultdict(list)
    for _, message in server.received:
        if "DROPS B" in message["Subject"]:
            ids[message["Subject"]].append(message["Message-ID"])
    assert len(ids) == sum(line.revision for line in site.lines()) and all(len(set(sent)) == 1 for sent in ids.values())
    assert lims.revisions == issued_at(site)
    _require_backups_to_restore(site)
    return Crashes(sum(len(sent) > 1 for sent in ids.values()), len(lims.results), handovers_cut, backups_cut)


def crash_in_migration(folder, kills):
    """Each time on a fresh copy of the released site. Returns how many kills came before the migration's commit."""
    rng, cut = random.Random(0), 0
    expected = _outcome(Site(unpack(folder / "calm").site))
    for _ in range(kills):
        old = unpack(folder / "old").site
        journal = old / "data" / f"{DATABASE}-journal"
        with launched(old / "qcdaemon.toml") as service:
            while not journal.exists() and service.poll() is None:
                time.sleep(0.0005)
            time.sleep(rng.uniform(0, 0.02))
            service.kill()
            service.wait()
        cut += journal.exists()
        site = Site(old)
        with site.lab:
            assert _outcome(site) == expected and not verify(site.lab).faults
        shutil.rmtree(folder / "old")
    return cut


def _outcome(site):
    return {
        (line.batch, line.opened): (line.verdict, line.result, line.spectra, line.revision) for line in site.lines()
    }


def _drafts(site):
    return list(site.folder.glob("backups/**/.*.part"))


def _require_backups_to_restore(site):
    """The oldest that is kept, and a new one, which must have everything."""
    site.wait(days=1, seconds=1)
    back_up_if_due(site.lab, site.config, site.now)
    oldest, *_, newest = sorted(site.folder.glob("backups/*.backup"))
    for backup in (oldest, newest):
        command("restore", backup, "--config", site.folder / backup.stem / "qcdaemon.toml")
    assert _outcome(Site(site.folder / newest.stem)) == _outcome(site)


def _trickle(site, batches):
    for spectrum in (spectrum for batch in batches for spectrum in batch):
        write_real_size(site.inbox, [spectrum])
        time.sleep(0.03)
