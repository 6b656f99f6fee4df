"""The demo: a simulated lab, calibrated and served by the real service."""

import csv
import itertools
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from threading import Thread

from qcdaemon.calibration.recipe import load_recipe
from qcdaemon.demo.method_validation import validate_method
from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.simulator import PRODUCTS, Simulator, Solution, on_dirty_crystal
from qcdaemon.formats.files import write_bytes
from qcdaemon.lab.calibrations.activating import activate
from qcdaemon.lab.calibrations.building import calibrate_files
from qcdaemon.lab.calibrations.candidates import build_candidate
from qcdaemon.lab.calibrations.checking import run_checks
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.lab.calibrations.lifting import lift_suspension
from qcdaemon.lab.intake.controls import add_lot, record_maintenance
from qcdaemon.lab.intake.holds import held_files
from qcdaemon.lab.new_site import create_site
from qcdaemon.lab.outgoing.batch_reports import issued_report, issued_revision
from qcdaemon.lab.outgoing.publishing import write_index
from qcdaemon.lab.outgoing.weekly_digest import send_weekly_digest
from qcdaemon.lab.outgoing.yearly_review import yearly_review_page
from qcdaemon.lab.settings_changes import fingerprint, waiting
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.accounts import add_account, change_own_password
from qcdaemon.lab.users.approving_settings import approve_settings
from qcdaemon.lab.users.signing import sign, unsigned
from qcdaemon.records.accounts import Role
from qcdaemon.records.calibrations import Standard
from qcdaemon.records.controls import CONTROL
from qcdaemon.records.errors import Refusal
from qcdaemon.records.spectra import Spectrum
from qcdaemon.records.system import now
from qcdaemon.reporting.checks import check_notice
from qcdaemon.reporting.pdf import as_pdf, can_draw_pdf
from qcdaemon.service.running import Service
from qcdaemon.store import batch_lists, batches, checks, files, notices, outbox, queues
from qcdaemon.store.database import SERVICE

SEED = 2019
SECONDS_A_SPECTRUM = 4
DRIFTED_GAIN = 1.035
CONTROL_LOT = "L1"
BATCHES_A_CONTROL = 40
_MARKER = ".qcdaemon-demo"
_TIMEOUT = 60


class Demo:
    def __init__(self, folder: Path, say: Callable[[str], None]) -> None:
        _clear(folder)
        self.folder, self.say = folder, say
        self.simulator = Simulator(SEED, start=now().replace(microsecond=0) - timedelta(hours=20))
        self.config = create_site(folder, self.simulator.clock.date() - timedelta(days=1), simulated=True)
        (folder / "lims").mkdir()
        with self.config.open("a", encoding="utf-8") as settings:
            settings.write('\n[lims]\nfolder = "lims"\n')
        self._control = PRODUCTS["DROPS"]
        self.stories: dict[str, str] = {}  # by batch

    def calibrate(self) -> None:
        spectra, standards = self.simulator.calibration_set()
        self.say(f"Calibrating on {len(spectra)} simulated OPUS files")
        home = self.folder / "calibration"
        write_spectra(home / "spectra", spectra)
        write_standards(home / "reference.csv", standards)
        calibrate_files(
            [home / "spectra"], home / "reference.csv", "mg/mL", load_recipe("iron-atr"), home / "iron.qcal"
        )
        with Lab.open(self.config) as lab:
            signature = unsigned("First calibration of the simulated lab", now())
            for fit in activate(lab, (home / "iron.qcal").read_bytes(), "iron.qcal", "iron", signature):
                self.say(f"Activated: {fit.specification.code} passes at {fit.window}")
            signature = unsigned("A retained batch, valued by AAS", now())
            add_lot(lab, CONTROL_LOT, "iron", f"{self._control.iron} mg/mL", None, signature)
            validation = validate_method(lab, self.folder / "validation", now())
            self.say(f"A method validation on 12 new samples: {validation.result.outcome}")

    @contextmanager
    def serving(self) -> Iterator[Service]:
        service = Service(self.config)
        thread = Thread(target=service.run)
        thread.start()
        try:
            yield service
        finally:
            service.stop()
            thread.join()

    def measure_batches(self) -> None:
        lot = self.simulator.lot
        self.say("The service is running; measuring the control, then batches")
        self.measure_control()
        for batch, percent in (("B24011", 100.4), ("B24012", 99.1), ("B24013", 101.2), ("B24014", 99.8)):
            self.measure("DROPS", batch, lot("DROPS", percent), f"good, at {percent}%")
        self.measure("SYRUP", "S24101", lot("SYRUP", 100.6), "good, at 100.6%")
        self.measure("DROPS", "B24015", lot("DROPS", 89), "low in iron, at 89%")
        self.measure("DROPS", "B24016", lot("DROPS", 94.6), "borderline, at 94.6%")
        self.measure("SYRUP", "S24102", lot("SYRUP").diluted(0.6), "watered to 60%")
        self.measure("DROPS", "B24017", on_dirty_crystal(lot("DROPS")), "good, but on a dirty crystal")
        self.measure("DORPS", "B24018", lot("DROPS"), "good, but misnamed")
        self.wait()

    def check_and_drift(self) -> None:
        """A good check; then the instrument grows 3.5% more sensitive, which AAS and the next control show."""
        self.assay_batches("B241", "Eight AAS results are uploaded")
        self.simulator.gain = DRIFTED_GAIN
        self.measure("DROPS", "B24200", self.simulator.lot("DROPS", 93), "low, at 93%, on a drifted instrument")
        self.assay_batches("B242", "The instrument drifts, and eight more are uploaded")
        self.measure("DROPS", "B24301", self.simulator.lot("DROPS", 98), "good, but after the failed check")
        self.wait()
        self.measure_control()
        self.measure("DROPS", "B24302", self.simulator.lot("DROPS", 98), "good, but after the failed control")
        self.wait()
        with Lab.open(self.config) as lab:
            candidate = build_candidate(lab, "iron", self.folder / "calibration" / "candidate.qcal")
            (control,) = control_states(lab, now())
            send_weekly_digest(lab, now())
            review = yearly_review_page(lab, "DROPS", now())
            if can_draw_pdf():
                first = issued_revision(lab, batches.one_test(lab.db, "DROPS", "B24011", None).id, None)
                write_bytes(self.folder / "B24011.pdf", as_pdf(issued_report(lab, first, now())))
        (self.folder / "yearly-review.html").write_text(review, encoding="utf-8")
        self.say(control.text)
        active, new = candidate.calibration.validation.new_errors
        gates = [f"{fit.specification.code}'s {g.name}" for fit in candidate.fits for g in fit.gates if not g.passed]
        outcome = f"it fails {' and '.join(gates)} gate" if gates else "it meets the gates"
        self.say(f"A candidate's error on the new pairs is {new:.1f} % against {active:.1f} %; {outcome}")
        self.wait()

    def verdicts(self) -> list[tuple[str, str, str, str, str | None]]:
        """Of the batches that have a story: product, batch, story, verdict and result."""
        with Lab.open(self.config) as lab:
            lines = [
                line for line in batch_lists.lines(lab.db, batch_lists.Search())[::-1] if line.batch in self.stories
            ]
            held = dict.fromkeys((hold.path.partition("_")[0], hold.batch or "") for hold in held_files(lab))
        return [
            *(
                (b.product, b.batch, self.stories[b.batch], b.verdict, b.result and f"{b.result} {b.unit}")
                for b in lines
            ),
            *((product, batch, self.stories[batch], "held", None) for product, batch in held),
        ]

    def add_accounts(self) -> str:
        """Fix the instrument, lift the suspension, and add an account for each role. Returns their password."""
        with Lab.open(self.config) as lab:
            record_maintenance(lab, "vertex70", unsigned("The simulated detector was replaced", now()))
        self.simulator.gain = 1
        self.simulator.clock = now() + timedelta(milliseconds=1)  # the story has caught up with the present
        self.simulator.interval = timedelta(milliseconds=2)
        self.measure_control()
        self.assay_batches("B244", "The instrument is fixed, and eight more are uploaded")
        password = secrets.token_urlsafe(9)
        with Lab.open(self.config) as lab:
            lift_suspension(lab, "iron", unsigned("The simulated instrument was fixed", now()))
            for role in reversed(Role):
                signature = sign(lab, Role.ADMIN, password, "An account for the demo", now())
                first = secrets.token_urlsafe(9)
                add_account(lab, role, f"Demo {role}", role, first, signature)
                change_own_password(lab, role, first, password, now())
        return password

    def change_settings(self, port: int, password: str) -> None:
        """The console applies at once, and the other change is signed by QA."""
        settings = self.config.read_text(encoding="utf-8").replace("background_hours = 8 ", "background_hours = 6 ")
        write_bytes(self.config, f'{settings}\n[console]\nlisten = "127.0.0.1:{port}"\n'.encode())
        with Lab.open(self.config) as lab:
            signature = sign(lab, Role.QA, password, "A fresh background for each shift", now())
            approve_settings(lab, fingerprint(waiting(lab)), signature)

    def keep_measuring(self) -> None:
        """A spectrum every few seconds, until interrupted. Now and then a batch is low, or misnamed."""
        for number in itertools.count(1):
            if number % BATCHES_A_CONTROL == 0:
                self.simulator.clock = now()
                self.measure_control()
            product = "SYRUP" if number % 4 == 0 else "DROPS"
            solution = self.simulator.lot(product, 90 if number % 7 == 3 else self.simulator.rng.normal(100, 1.2))
            for spectrum in self.simulator.measure(
                f"{'DRPS' if number % 20 == 9 else product}_L{number:04}_1", solution
            ):
                time.sleep(SECONDS_A_SPECTRUM)
                write_spectra(self.folder / "inbox", [replace(spectrum, acquired=now(), background=now())])
            time.sleep(2 * SECONDS_A_SPECTRUM)

    def assay_batches(self, series: str, story: str) -> None:
        rows = ["sample_id,value,unit,dilution"]
        for number in range(1, 9):
            solution = self.simulator.lot("DROPS", self.simulator.rng.uniform(97.5, 100.5))
            write_spectra(self.folder / "inbox", self.simulator.measure(f"DROPS_{series}{number:02}_1", solution))
            # Diluted 5,000-fold from the product, so 2,500-fold from the crystal's solution.
            rows.append(f"DROPS_{series}{number:02}_1,{self.simulator.assay(solution) / 2.5:.3f},mg/L,5000")
        self.wait()
        (self.folder / "references" / f"simulated-aas-{series}.csv").write_text(
            "\n".join(rows) + "\n", encoding="utf-8"
        )
        self.wait()
        with Lab.open(self.config) as lab:
            check = next(iter(checks.history(lab.db).values()), None)
            if check is None or not any(series in pair.name for pair in check.pairs):  # a failure does not wait
                (check,) = run_checks(lab, SERVICE, now()).values()
        self.say(f"{story}: {check_notice(check).word}. {check_notice(check).summary}")

    def measure_control(self) -> None:
        runs = len(list((self.folder / "inbox").glob(f"{CONTROL}_*.0")))
        write_spectra(
            self.folder / "inbox", self.simulator.measure(f"{CONTROL}_{CONTROL_LOT}_{runs + 1}", self._control)
        )

    def measure(self, product: str, batch: str, solution: Solution, story: str) -> None:
        self.stories[batch] = story
        write_spectra(self.folder / "inbox", self.simulator.measure(f"{product}_{batch}_1", solution))

    def wait(self) -> None:
        """Until the service has taken in every file, and sent every mail."""
        deadline = time.monotonic() + _TIMEOUT
        with Lab.open(self.config) as lab:
            while not _caught_up(lab):
                if time.monotonic() > deadline:
                    raise Refusal(f"the service did not finish. See `qcdaemon status --config {self.config}`.")
                time.sleep(0.1)
            write_index(lab)


def write_spectra(folder: Path, spectra: Iterable[Spectrum]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for spectrum in spectra:
        (folder / spectrum.source).write_bytes(write_opus(spectrum))


def write_standards(path: Path, standards: Iterable[Standard]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(s.sample_id, s.value, s.split, s.product) for s in standards]
        csv.writer(file).writerows([("sample_id", "value", "split", "product"), *rows])


def _caught_up(lab: Lab) -> bool:
    taken = all(len(files.stamps(lab.db, str(f))) == len(list(f.iterdir())) for f in lab.settings.watched_folders)
    announced = not files.any_hold_open(lab.db) or notices.last(lab.db, "held")
    return bool(taken and announced and not queues.to_judge(lab.db, now()) and not outbox.unsent_mail(lab.db))


def _clear(folder: Path) -> None:
    """Only an earlier demo is ever replaced, and only while its settings still say that it is simulated."""
    config = folder / "qcdaemon.toml"
    if (folder / _MARKER).exists() and config.exists() and "\nsimulated = true" in config.read_text(encoding="utf-8"):
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder}: is not empty, and was left as it is. Give the demo a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
