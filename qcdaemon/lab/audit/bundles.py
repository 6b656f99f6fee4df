"""An auditor's bundle: all that the site holds about one batch, as a zip that needs no qcdaemon to read."""

import hashlib
import io
import json
import re
import zipfile
from datetime import datetime
from typing import Any

from qcdaemon.lab.calibrations.activating import site_gates
from qcdaemon.lab.calibrations.method_validations import validation_report
from qcdaemon.lab.calibrations.reports import calibration_report
from qcdaemon.lab.outgoing.batch_reports import issued_report
from qcdaemon.lab.site import Lab
from qcdaemon.records import VERSION
from qcdaemon.records.controls import CONTROL
from qcdaemon.reporting.paths import safe_name
from qcdaemon.store import batch_rows, batches, method_validations

_README = """\
{product} {batch}, from {site}, by qcdaemon {version}.{simulated}

records.json    every stored row about the batch: each attempt, verdict, AAS result, doubt and signature
raw/            each version of each measurement's file, byte for byte; records.json gives its original name
controls/       the files of the control runs that vouched for it, or put a doubt on it
damaged/        files that named the batch but could not be read, if any
aas/            the uploads that held its AAS results
calibrations/   the locked calibrations and their validation reports
validations/    their method validations: the report as added, the signed one, the reference table and the spectra
reports/        each revision of its report, as it was issued
SHA256SUMS      check with `sha256sum -c SHA256SUMS`

`qcdaemon predict calibrations/FILE.qcal raw` reproduces the predictions.
Audit trail head: {head}
"""


def bundle(lab: Lab, product: str, batch: str, now: datetime) -> bytes:
    db, letterhead, members = lab.db, lab.letterhead(), {}
    tests = batches.require_tests(db, product, batch)
    rows = batch_rows.rows_about(db, tests[0].product, tests[0].batch)
    for row in rows["file"]:
        if row["sha256"]:
            members[_member(_folder_of(row), row["id"], row["path"])] = db.content(row["sha256"])
    for row in rows["upload"]:
        members[_member("aas", row["id"], row["file"])] = db.content(row["sha256"])
    for terms in rows["basis"]:
        test = batches.test(db, terms["test"], terms["id"])
        calibration = lab.calibration(test.activation.digest)
        gates = {test.product: site_gates(lab, calibration, test.specification)}
        page = calibration_report(lab, calibration, gates)
        members[f"calibrations/{calibration.digest[:12]}.qcal"] = db.content(calibration.digest)
        members[f"calibrations/{calibration.digest[:12]}.html"] = page.encode()
    for row in rows["method_validation"]:
        members |= _validation_members(lab, row["id"])
    for number, test in enumerate(tests, 1):
        for revision in batches.issued_revisions(db, test.id):
            members[f"reports/test{number}-revision{revision.number}.html"] = issued_report(lab, revision, now)
    members["records.json"] = json.dumps(rows, indent=1, ensure_ascii=False).encode()
    facts = {
        "site": letterhead.site,
        "head": letterhead.audit_head,
        "simulated": " Simulated data." if letterhead.simulated else "",
    }
    members["README.txt"] = _README.format(
        product=tests[0].product, batch=tests[0].label, version=VERSION, **facts
    ).encode()
    members["SHA256SUMS"] = "".join(
        f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in members.items()
    ).encode()
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def _validation_members(lab: Lab, number: int) -> dict[str, bytes]:
    """Spectra keep their names, which are their sample ids, so that `qcdaemon validate` can read them again."""
    validation = method_validations.numbered(lab.db, number)
    members = {"report.html": lab.db.content(validation.report)}
    if validation.signed:
        members["signed.html"] = validation_report(lab, validation)
    for position, (name, sha256) in enumerate(validation.result.files):
        folder = "spectra" if position else "reference"
        name = re.sub(r'[\x00-\x1f\\/:*?"<>|]', "-", name)
        if f"{folder}/{name}" in members:
            folder += f"/{position}"
        members[f"{folder}/{name}"] = lab.db.content(sha256)
    return {f"validations/{number}/{name}": data for name, data in members.items()}


def _folder_of(file: dict[str, Any]) -> str:
    if not file["acquired"]:
        return "damaged"
    return "controls" if file["product"] == CONTROL else "raw"


def _member(folder: str, number: int, path: str) -> str:
    stem, _, suffix = path.rpartition("/")[2].rpartition(".")
    return f"{folder}/{number}-{safe_name(stem)}.{safe_name(suffix)}"
