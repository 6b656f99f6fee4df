"""`doctor`: each thing that the service needs, tried, with the remedy for what fails."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from qcdaemon.calibration.qcal import unlock
from qcdaemon.config import load_settings
from qcdaemon.lab.calibrations.control_state import control_states
from qcdaemon.lab.calibrations.health_trends import health_warnings
from qcdaemon.lab.locking import is_running
from qcdaemon.lab.outgoing.attaching import wants_pdf
from qcdaemon.lab.outgoing.health import DISK, LIMS, PDF, control_subject, problems
from qcdaemon.lab.outgoing.lims import require_folder
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.reporting.pdf import as_pdf, can_draw_pdf
from qcdaemon.service.sandbox import sandbox_faults
from qcdaemon.service.sending import send_test
from qcdaemon.store import accounts, calibrations


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def examine(config: Path, now: datetime, mail: bool = False) -> Iterator[Finding]:
    try:
        lab = Lab(load_settings(config))
    except Refusal as refusal:
        yield Finding("settings", False, str(refusal))
        return
    except (OSError, sqlite3.Error) as error:
        yield Finding(
            "database", False, f"{error}. Check the data folder's permissions and space, or restore a backup."
        )
        return
    with lab:
        settings, running = lab.settings, is_running(lab)
        yield Finding("settings", True, f"{config} is valid; the service is {'' if running else 'not '}running.")
        well = {f"folder {folder}": "It can be read." for folder in settings.watched_folders}
        well |= {DISK: "There is room."} | {
            f"product {p.code}": "Its calibration meets the gates." for p in settings.product
        }
        well |= {control_subject(state): state.text for state in control_states(lab, now)}
        well |= {f"health of {name}": f"Warning: {text}" for name, text in health_warnings(lab).items()}
        found = problems(lab, now) | sandbox_faults(config, settings)
        yield from (Finding(what, what not in found, text) for what, text in (well | found).items())
        for folder in settings.own_folders:
            if f"folder {folder}" in found:
                continue
            yield _tried(
                f"folder {folder}",
                "It can be written to.",
                "Let the service's user write there.",
                partial(_write_to, folder),
            )
        if settings.lims and LIMS not in found and f"folder {settings.lims.folder}" not in found:
            attempt = partial(_write_for_lims, lab, settings.lims.folder)
            yield _tried(LIMS, "It can be written to.", "The service's user must be able to write there.", attempt)
        if wants_pdf(lab) and can_draw_pdf():
            yield _tried(f"test {PDF}", "It was drawn.", "", partial(as_pdf, b"<p>A test</p>"))
        for activation in calibrations.active(lab.db).values():
            replay = partial(_replay, lab, activation.digest)
            where = f" for {activation.instrument}" if activation.instrument else ""
            yield _tried(f"calibration {activation.name}{where}", "It reproduces its known answers.", "", replay)
        if settings.console and not accounts.exist(lab.db):
            yield Finding("console", False, "Nobody can sign in. Run `qcdaemon user add NAME --role admin`.")
        if mail:
            yield _tried(
                "test mail",
                "The server accepted it.",
                "Check the [email] settings.",
                partial(send_test, lab, now),
            )


def _tried(check: str, success: str, remedy: str, attempt: Callable[[], object]) -> Finding:
    try:
        attempt()
    except (Refusal, OSError) as error:
        return Finding(check, False, f"{str(error).rstrip('.')}. {remedy}".strip())
    return Finding(check, True, success)


def _write_to(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def _write_for_lims(lab: Lab, folder: Path) -> None:
    require_folder(lab, folder)
    tempfile.TemporaryDirectory(prefix=".", dir=folder).cleanup()


def _replay(lab: Lab, digest: str) -> None:
    unlock(lab.db.content(digest))
