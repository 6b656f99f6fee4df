"""A LIMS that takes files away as they come."""

import csv
import json
import time
from contextlib import contextmanager
from threading import Event, Thread

from qcdaemon.store import batches


class Lims:
    def __init__(self, site):
        self.folder = site.folder / "lims"
        self.folder.mkdir()
        site.edit("", '\n[lims]\nfolder = "lims"\n')
        self.taken = []  # name and bytes, as first seen
        self.took_one = Event()

    def take(self):
        for path in sorted(self.folder.iterdir()):
            if path.suffix in (".json", ".csv"):
                self.taken.append((path.name, path.read_bytes()))
                path.unlink()
                self.took_one.set()

    @contextmanager
    def taking(self):
        stop = Event()

        def poll():
            while not stop.wait(0.001):
                self.take()

        thread = Thread(target=poll)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    @property
    def is_mid_handover(self):
        return any(self.folder.glob(".qcdaemon-*"))

    def wait_for_a_handover(self, renaming, seconds=1.5):
        """Until files are being staged, or the first has been renamed; or for so many seconds."""
        self.took_one.clear()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and not self.took_one.wait(0.0005):
            if not renaming and self.is_mid_handover:
                return

    @property
    def results(self):
        """All that it has had. Each must have come once, whole, and in both forms."""
        self.take()
        files = dict(self.taken)
        assert len(files) == len(self.taken), "a file came twice"
        results = []
        for name in dict.fromkeys(name.rpartition(".")[0] for name in files):
            result = json.loads(files[f"{name}.json"])
            (row,) = csv.DictReader(files[f"{name}.csv"].decode("utf-8-sig").splitlines())
            assert list(row) == list(result) and row["audit_hash"] == result["audit_hash"]  # the last column
            results.append(result)
        return results

    @property
    def revisions(self):
        return sorted((result["batch"], result["revision"], result["verdict"]) for result in self.results)


def issued_at(site):
    return sorted(
        (line.batch, revision.number, revision.judgement.verdict)
        for line in site.lines()
        for revision in batches.issued_revisions(site.lab.db, line.test)
    )
