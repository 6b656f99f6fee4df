"""Batches: the list, each one's page and signed actions, trends and exports."""

import io
from dataclasses import replace
from datetime import date, datetime, time, timedelta

from flask import Blueprint, Response, render_template, request, send_file, url_for
from flask.typing import ResponseReturnValue

from qcdaemon.console.access import done, lab, needs, number, signature
from qcdaemon.console.bench import named_sample
from qcdaemon.console.frame import framed
from qcdaemon.lab.audit.bundles import bundle
from qcdaemon.lab.batches import actions
from qcdaemon.lab.intake import reassigning
from qcdaemon.lab.outgoing.batch_reports import batch_report, issued_report, issued_revision
from qcdaemon.lab.outgoing.describing import describe_tests
from qcdaemon.lab.outgoing.next_steps import step_now
from qcdaemon.lab.outgoing.yearly_review import period_of, yearly_review_page
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.quality.limits import limits_of
from qcdaemon.records.batches import Revision
from qcdaemon.records.errors import NotFound, Refusal
from qcdaemon.records.system import now
from qcdaemon.records.words import counted
from qcdaemon.reporting.batch import batch_context
from qcdaemon.reporting.exports import FORMATS
from qcdaemon.reporting.paths import revision_name, safe_name
from qcdaemon.reporting.pdf import as_pdf, can_draw_pdf
from qcdaemon.reporting.trends import Point, trends_of
from qcdaemon.store import batch_lists, batches, mails

pages = Blueprint("batches", __name__)
PAGE = 50
TREND_BATCHES = 100
_FILTERS = ("text", "product", "verdict", "from", "to", "ever_oos", "awaits_review")
_DATE_FORM = "write a date as 2026-03-31."


@pages.get("/batches")
@needs(Permission.VIEW)
def listing() -> str:
    page = max(1, request.args.get("page", 1, int))
    lines = batch_lists.lines(lab().db, _search(), PAGE + 1, (page - 1) * PAGE)
    filters = {key: value for key in _FILTERS if (value := request.args.get(key))}
    return render_template(
        "console/batches.html.j2", lines=lines[:PAGE], page=page, more=len(lines) > PAGE, filters=filters
    )


@pages.get("/batches.<any(csv, xlsx):form>")
@needs(Permission.VIEW)
def export(form: str) -> Response:
    data = FORMATS[form](describe_tests(lab(), batch_lists.lines(lab().db, _search())))
    return send_file(io.BytesIO(data), as_attachment=True, download_name=f"batches.{form}")


@pages.get("/trends")
@needs(Permission.VIEW)
def trends() -> str:
    charts = []
    for key, product in lab().settings.specifications.items():
        lines = batch_lists.lines(lab().db, batch_lists.Search(product=key), TREND_BATCHES)
        specifications = batches.specifications_of(lab().db, [line.test for line in lines])
        points = [
            Point(line, limits_of(specifications[line.test]), url_for("batches.batch", test=line.test))
            for line in reversed(lines)
        ]
        charts.append((product, trends_of(points)))
    zone = lab().settings.site.zone
    period = period_of(None, now().astimezone(zone).date(), zone)
    return render_template("console/trends.html.j2", charts=charts, period=period)


@pages.get("/trends/yearly-review")
@needs(Permission.VIEW)
def yearly_review() -> str:
    product = request.args.get("product") or lab().settings.product[0].code
    page = yearly_review_page(lab(), product, now(), _day("from"), _day("to"))
    return framed("Yearly review", page, [("Trends", url_for("batches.trends"))])


@pages.get("/batches/<int:test>")
@needs(Permission.VIEW)
def batch(test: int) -> str:
    db = lab().db
    if not (revision := batches.latest_revision(db, test)):
        raise NotFound("there is no such batch, or it has yet to be judged.")
    found = batch_report(lab(), revision, to_date=True)
    found = replace(found, next_step=step_now(lab(), found.test, revision, now()))
    context = batch_context(found, lab().letterhead())
    history = {"revisions": batches.issued_revisions(db, test), "mails": mails.of_test(db, test)}
    context["has_pdf"] = can_draw_pdf()
    same_batch = batch_lists.lines(db, batch_lists.Search(product=context["test"].product, batch=context["test"].batch))
    return render_template(
        "console/batch.html.j2", **context, **history, others=[b for b in same_batch if b.test != test]
    )


@pages.get("/batches/<int:test>/revisions/<int:revision>")
@needs(Permission.VIEW)
def report(test: int, revision: int) -> bytes:
    return issued_report(lab(), issued_revision(lab(), test, revision), now())


@pages.get("/batches/<int:test>/revisions/<int:revision>.pdf")
@needs(Permission.VIEW)
def report_as_pdf(test: int, revision: int) -> Response:
    data = as_pdf(issued_report(lab(), issued_revision(lab(), test, revision), now()))
    found = batches.test(lab().db, test)
    name = revision_name(found.product, found.label, batches.test_numbers(lab().db, [test])[test], revision)
    return send_file(io.BytesIO(data), as_attachment=True, download_name=f"{name}.pdf")


@pages.get("/batches/<int:test>/bundle")
@needs(Permission.VIEW)
def auditors_bundle(test: int) -> Response:
    found = batches.test(lab().db, test)
    name = f"{safe_name(found.product)}_{safe_name(found.label)}.zip"
    return send_file(
        io.BytesIO(bundle(lab(), found.product, found.batch, now())), as_attachment=True, download_name=name
    )


@pages.post("/batches/reassign")
@needs(Permission.REASSIGN)
def reassign() -> ResponseReturnValue:
    chosen = batches.readings_numbered(lab().db, request.form.getlist("reading", int))
    measurements = [reading.measurement for reading in chosen]
    return _signed(reassigning.reassign(lab(), measurements, named_sample(), signature(), number("seen")))


@pages.post("/batches/invalidate")
@needs(Permission.CHANGE_VERDICT)
def invalidate() -> ResponseReturnValue:
    readings, investigation = request.form.getlist("reading", int), request.form.get("investigation", "")
    return _signed(actions.invalidate(lab(), number("seen"), readings, signature(), investigation))


@pages.post("/batches/rejudge")
@needs(Permission.CHANGE_VERDICT)
def rejudge() -> ResponseReturnValue:
    return _signed(actions.rejudge(lab(), number("seen"), signature()))


@pages.post("/batches/settle")
@needs(Permission.CHANGE_VERDICT)
def settle() -> ResponseReturnValue:
    return _signed(actions.settle(lab(), number("seen"), request.form.get("investigation", ""), signature()))


@pages.post("/batches/review")
@needs(Permission.REVIEW)
def review() -> ResponseReturnValue:
    return _signed(actions.review(lab(), number("seen"), signature()))


@pages.post("/batches/close-doubts")
@needs(Permission.CHANGE_VERDICT)
def close_doubts() -> ResponseReturnValue:
    form = request.form
    closed = actions.close_doubts(lab(), form.getlist("doubt", int), form.get("investigation", ""), signature())
    if len(closed) == 1:
        return _signed(closed[0][1])
    return done(f"Signed. {counted(len(closed), 'test')} were judged again.", "batches.listing")


def _signed(revision: Revision) -> ResponseReturnValue:
    return done(f"Signed. The batch is {revision.judgement.verdict}.", "batches.batch", test=revision.test)


def _search() -> batch_lists.Search:
    text, product, verdict = (request.args.get(key, "") for key in ("text", "product", "verdict"))
    return batch_lists.Search(
        lab().batch_words(text),
        product,
        verdict,
        _midnight("from", 0),
        _midnight("to", 1),
        ever_oos=bool(request.args.get("ever_oos")),
        awaits_review=bool(request.args.get("awaits_review")),
    )


def _midnight(key: str, days_later: int) -> datetime | None:
    if not (day := _day(key)):
        return None
    try:
        return datetime.combine(day + timedelta(days_later), time(), lab().settings.site.zone)
    except OverflowError:
        raise Refusal(_DATE_FORM) from None


def _day(key: str) -> date | None:
    text = request.args.get(key)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise Refusal(_DATE_FORM) from None
