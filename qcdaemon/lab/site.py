"""A site: its settings and its records."""

from collections.abc import Container
from datetime import datetime
from pathlib import Path
from typing import Self

from qcdaemon.calibration.locked import Calibration
from qcdaemon.calibration.qcal import unlock
from qcdaemon.config import Instrument, Settings, load_settings
from qcdaemon.formats.opus import without_counter
from qcdaemon.lab.settings_in_force import in_force
from qcdaemon.quality.grounds import CLOCK_TOLERANCE
from qcdaemon.records.batches import Reading, Test
from qcdaemon.records.ids import contains_id, plain_id
from qcdaemon.records.reports import Letterhead
from qcdaemon.records.spectra import id_key
from qcdaemon.reporting.paths import report_path
from qcdaemon.store import files
from qcdaemon.store.database import Database

DATABASE = "qcdaemon.sqlite"
_MOST_CALIBRATIONS = 16
_calibrations: dict[str, Calibration] = {}  # by digest, for all threads


class Lab:
    """Each thread opens its own."""

    def __init__(self, requested: Settings) -> None:
        self.requested = requested  # as the file has them
        requested.site.data.mkdir(mode=0o750, parents=True, exist_ok=True)
        self.db = Database(requested.site.data / DATABASE)
        self.settings = in_force(self.db, requested)

    @classmethod
    def open(cls, config: Path) -> Self:
        return cls(load_settings(config))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def calibration(self, digest: str) -> Calibration:
        if (found := _calibrations.get(digest)) is None:
            if len(_calibrations) >= _MOST_CALIBRATIONS:
                _calibrations.clear()
            found = _calibrations[digest] = unlock(self.db.content(digest))
        return found

    def instrument(self, name: str) -> Instrument:
        """One that has left the settings gets the first one's."""
        return self.settings.instrument_named(name) or self.settings.instrument[0]

    def was_measured_on(self, reading: Reading, instrument: str, serials: Container[str]) -> bool:
        """By its folder or its serial number. With neither to go by, a name that has left the settings may be any."""
        serial = reading.spectrometer.serial
        if reading.instrument == instrument:
            return True
        return serial in serials if serial else not self.settings.instrument_named(reading.instrument)

    def is_before_since(self, instrument: Instrument, time: datetime) -> bool:
        return instrument.since is not None and time.astimezone(self.settings.site.zone).date() < instrument.since

    def product_named(self, text: str) -> str | None:
        """The key of the one product whose code is in the text, if there is just one."""
        named = [key for key in self.settings.specifications if contains_id(plain_id(text), plain_id(key))]
        return named[0] if len(named) == 1 else None

    def batch_words(self, text: str) -> str:
        """For a search: a file's name, or a sample's, stands for its product and batch."""
        words = []
        for word in text.split():
            names = (instrument.read_name(without_counter(word)) for instrument in self.settings.instrument)
            name = next((name for name in names if name and self.settings.specification(name.product)), None)
            is_whole_name = name and id_key(name.product) in id_key(word)
            words.append(f"{name.product} {name.batch}" if name and is_whole_name else word)
        return " ".join(words)

    def link_to(self, test: Test, revision: int) -> str:
        """For a mail: the batch's page in the console, or else its report's file."""
        if console := self.settings.console:
            return f"{console.link}batches/{test.id}"
        return (
            self.settings.site.reports / report_path(test.id, test.product, test.label, test.opened, revision)
        ).as_uri()

    def instrument_time(self, instrument: str, now: datetime) -> datetime:
        """`now`, but after all that the instrument has measured so far, since its clock may be ahead of ours."""
        last = files.last_measured(self.db, instrument, now + CLOCK_TOLERANCE)
        return max(now, last) if last else now

    def letterhead(self) -> Letterhead:
        site = self.settings.site
        return Letterhead(site.name, site.zone, site.simulated, self.db.head(), site.small_lab)
