"""AAS results: uploaded or typed, previewed row by row, and then committed."""

import base64
import binascii
import csv
import io
from itertools import zip_longest

from flask import Blueprint, g, render_template, request, url_for
from flask.typing import ResponseReturnValue

from qcdaemon.console import forms
from qcdaemon.console.access import chosen, done, lab, needs, number, signature
from qcdaemon.console.frame import framed
from qcdaemon.lab.intake.references import decide_reference, import_references
from qcdaemon.lab.outgoing.reference_lines import reference_line
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.references import Fate, Upload
from qcdaemon.records.system import now
from qcdaemon.reporting.checks import curve_chart, render_upload, upload_notice
from qcdaemon.store import batch_lists, references

pages = Blueprint("references", __name__)
UPLOAD_BYTES = 4 * 2**20
TYPED_COLUMNS = ("product", "batch", "sample", "value", "unit", "dilution", "method")
TYPED_FILE = "typed results"
PAGE = 50


@pages.get("/aas")
@needs(Permission.VIEW)
def results() -> str:
    db = lab().db
    words = request.args.get("words", "").strip()[:200]
    found = references.latest(db, lab().batch_words(words), request.args.get("before", type=int), PAGE + 1)
    return render_template(
        "console/aas.html.j2",
        held=[reference_line(lab(), reference) for reference in references.held(db)[-PAGE:]],
        lines=[reference_line(lab(), reference) for reference in found[:PAGE]],
        more=len(found) > PAGE,
        words=words,
        uploads=references.uploads(db, 10),
    )


@pages.get("/aas/results/<int:result>")
@needs(Permission.VIEW)
def one_result(result: int) -> str:
    db = lab().db
    if not (reference := references.numbered(db, result)):
        raise NotFound("there is no such result.")
    others = [other for other in references.of_batch(db, reference.product, reference.batch) if other.id != result]
    return render_template(
        "console/aas_result.html.j2",
        line=reference_line(lab(), reference),
        others=[reference_line(lab(), other) for other in others],
        tests=batch_lists.lines(db, batch_lists.Search(product=reference.product, batch=reference.batch)),
        uploader=references.uploader(db, reference),
    )


@pages.post("/aas/preview")
@needs(Permission.UPLOAD_RESULTS, most_bytes=UPLOAD_BYTES)
def preview() -> str:
    file, correction = request.files.get("file"), request.form.get("correction", "")
    name, data = (file.filename or "", file.read()) if file else (TYPED_FILE, _typed_rows())
    upload = import_references(lab(), data, name, g.account.user, now(), correction, dry_run=True)
    if file:
        forms.forget_draft()
    else:
        forms.keep_draft()  # for Cancel and Back
    shown = {"upload": upload, "notice": upload_notice(upload), "tone": _tone(upload), "curve": curve_chart(upload)}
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
    to_be_fixed = upload.file == TYPED_FILE and bool(upload.counts["refused"])
    start = "Imported" if upload.count(Fate.ACCEPTED, Fate.HELD) else "No result was imported"
    return done(f"{start}: {upload_notice(upload).summary}", "references.results", _tone(upload), to_be_fixed)


@pages.get("/aas/uploads/<int:upload>")
@needs(Permission.VIEW)
def record(upload: int) -> str:
    page = render_upload(references.upload(lab().db, upload), lab().letterhead())
    return framed(f"AAS upload {upload}", page, [("All AAS results", url_for("references.results"))])


@pages.post("/aas/decide")
@needs(Permission.CHANGE_VERDICT)
def decide() -> ResponseReturnValue:
    accept = chosen("decision", "whether to accept or reject it") == "accept"
    result = decide_reference(lab(), number("result"), accept, signature())
    return done(
        f"Signed. The result for {result.name} is {'accepted' if accept else 'rejected'}.", "references.results"
    )


def _tone(upload: Upload) -> str:
    if any(row.makes_oos for row in upload.rows):
        return "bad"
    return "caution" if any(row.needs_attention or row.lacks_spectra for row in upload.rows) else "plain"


def _typed_rows() -> bytes:
    """Typed results become a small CSV file, which is kept like any other."""
    rows = zip_longest(*(request.form.getlist(column) for column in TYPED_COLUMNS), fillvalue="")
    filled = [row for row in rows if row[1].strip() or row[3].strip()]
    if not filled:
        raise Refusal("choose a file, or type at least one result.")
    if not all(row[0] for row in filled):
        raise Refusal("choose the product of each result.")
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows([TYPED_COLUMNS, *filled])
    return text.getvalue().encode()
