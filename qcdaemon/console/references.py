"""AAS results: uploaded or typed, previewed row by row, and then committed."""

import base64
import binascii
import csv
import io
from itertools import zip_longest

from flask import Blueprint, g, render_template, request
from flask.typing import ResponseReturnValue

from qcdaemon.console.access import done, lab, needs, number, signature
from qcdaemon.lab.intake.references import decide_reference, import_references
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import now
from qcdaemon.reporting.checks import curve_chart, render_upload, upload_notice
from qcdaemon.store import references

pages = Blueprint("references", __name__)
UPLOAD_BYTES = 4 * 2**20
TYPED_COLUMNS = ("product", "batch", "sample", "value", "unit", "dilution", "method")
LATEST = 50


@pages.get("/aas")
@needs(Permission.VIEW)
def results() -> str:
    db = lab().db
    found = {
        "held": references.held(db),
        "latest": references.latest(db, LATEST),
        "uploads": references.uploads(db, 10),
    }
    return render_template("console/aas.html.j2", **found)


@pages.post("/aas/preview")
@needs(Permission.UPLOAD_RESULTS, most_bytes=UPLOAD_BYTES)
def preview() -> str:
    file, correction = request.files.get("file"), request.form.get("correction", "")
    name, data = (file.filename or "", file.read()) if file else ("typed results", _typed_rows())
    upload = import_references(lab(), data, name, g.account.user, now(), correction, dry_run=True)
    shown = {"upload": upload, "notice": upload_notice(upload), "curve": curve_chart(upload)}
    return render_template(
        "console/preview.html.j2", **shown, correction=correction, data=base64.b64encode(data).decode()
    )


@pages.post("/aas/import")
@needs(Permission.UPLOAD_RESULTS, most_bytes=2 * UPLOAD_BYTES)
def commit() -> ResponseReturnValue:
    """The form carries the very bytes that were previewed."""
    form = request.form
    try:
        data = base64.b64decode(form.get("data", "").encode(), validate=True)
    except binascii.Error:
        raise Refusal("the file did not come through. Upload it again.") from None
    upload = import_references(
        lab(), data, form.get("name", "")[:200], g.account.user, now(), form.get("correction", "")
    )
    return done(f"Imported: {upload_notice(upload).summary}", "references.results")


@pages.get("/aas/uploads/<int:upload>")
@needs(Permission.VIEW)
def record(upload: int) -> str:
    return render_upload(references.upload(lab().db, upload), lab().letterhead())


@pages.post("/aas/decide")
@needs(Permission.CHANGE_VERDICT)
def decide() -> ResponseReturnValue:
    accept = request.form.get("decision") == "accept"
    result = decide_reference(lab(), number("result"), accept, signature())
    return done(
        f"Signed. The result for {result.name} is {'accepted' if accept else 'rejected'}.", "references.results"
    )


def _typed_rows() -> bytes:
    """Typed results become a small CSV file, which is kept like any other."""
    rows = zip_longest(*(request.form.getlist(column) for column in TYPED_COLUMNS), fillvalue="")
    filled = [row for row in rows if row[1].strip() or row[3].strip()]
    if not filled:
        raise Refusal("choose a file, or type at least one result.")
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([TYPED_COLUMNS, *filled])
    return text.getvalue().encode()
