"""Mails. Outlook and Gmail drop SVG and stylesheets, so the body is tables with inlined styles, and no images."""

from dataclasses import replace
from datetime import datetime
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, make_msgid
from functools import lru_cache
from typing import Any

import css_inline

from qcdaemon.records.batches import Verdict
from qcdaemon.records.reports import Attachment, Audience, BatchReport, Letter, Letterhead, Notice, Tone
from qcdaemon.records.words import printable
from qcdaemon.reporting.batch import batch_context
from qcdaemon.reporting.rendering import render


class _CachedHeaders(HeaderRegistry):
    __getitem__ = lru_cache(maxsize=None)(HeaderRegistry.__getitem__)
    __call__ = lru_cache(maxsize=64)(HeaderRegistry.__call__)


MOST_HISTORY = 25
MOST_ROWS = 60  # Gmail clips a mail at 102 KB
# Parsing headers is most of the work of building a mail, and most headers are the same in each.
_POLICY = SMTP.clone(cte_type="7bit", header_factory=_CachedHeaders())


def batch_letter(report: BatchReport, attachment: Attachment | None, letterhead: Letterhead) -> Letter:
    context, revision = batch_context(report, letterhead), report.revision
    context |= {"history": report.history[-MOST_HISTORY:], "left_out": max(0, len(report.history) - MOST_HISTORY)}
    context["attached"] = bool(attachment)
    verdict, result = revision.judgement.verdict, revision.judgement.result
    subject = f"{verdict}: {report.test.specification.code} {report.test.label}"
    subject += f", {result.text} {context['limits'].unit}" if result else ""
    subject += f" (test {report.test_number})" if report.test_number > 1 else ""
    subject += f" (revision {revision.number})" if revision.number > 1 else ""
    # Whoever was alerted to a batch also hears how it ends.
    alert = verdict in (Verdict.OOS, Verdict.INVALID)
    is_for_qa = alert or revision.number > 1 or report.doubts
    audience = Audience.BOTH if is_for_qa else Audience.REPORTS
    return replace(_letter(subject, "batch", context, audience, attachment), alert=alert)


def notice_letter(
    notice: Notice, letterhead: Letterhead, attachment: Attachment | None = None, has_report: bool = False
) -> Letter:
    listings = tuple(
        replace(listing, rows=listing.rows[:MOST_ROWS], links=listing.links[:MOST_ROWS]) for listing in notice.listings
    )
    context = {"notice": replace(notice, listings=listings), "letterhead": letterhead, "attached": bool(attachment)}
    context["has_report"] = has_report
    context["shortened"] = listings != notice.listings
    letter = _letter(f"{notice.word}: {notice.title}", "notice", context, notice.audience, attachment)
    return replace(letter, alert=notice.tone in (Tone.BAD, Tone.CAUTION) and notice.audience is not Audience.REPORTS)


def address(letter: Letter, sender: str, recipients: list[str], now: datetime) -> EmailMessage:
    message = EmailMessage(policy=_POLICY)
    message["Subject"], message["From"] = letter.subject, sender
    if recipients:
        message["To"] = ", ".join(recipients)
    message["Date"] = format_datetime(now)
    message["Message-ID"] = make_msgid(domain=sender.rpartition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(letter.text, cte="quoted-printable")
    message.add_alternative(letter.html, subtype="html", cte="base64")
    message.set_boundary("=_text")  # neither encoding can give "=_", so there is no need to search for one that is free
    if letter.attachment:
        name, data = letter.attachment
        if name.endswith(".pdf"):
            message.add_attachment(data, "application", "pdf", filename=name)
        else:
            message.add_attachment(data, "text", "html", filename=name, params={"charset": "utf-8"})
        message.set_boundary("=_parts")
    return message


def wire_form(message: EmailMessage) -> bytes:
    """With long header lines: folded at 78, a subject can arrive with a space in front of its verdict."""
    return message.as_bytes(policy=_POLICY.clone(max_line_length=900))


def _letter(
    subject: str, template: str, context: dict[str, Any], audience: Audience, attachment: Attachment | None
) -> Letter:
    # Line breaks, and `=?`, which starts an encoded word that could decode to one, must not reach a header.
    subject = printable(subject).replace("=?", "= ?")
    subject += " [simulated]" if context["letterhead"].simulated else ""
    html = css_inline.inline(render(f"mail/{template}.html.j2", subject=subject, **context))
    return Letter(subject, render(f"mail/{template}.txt.j2", **context), html, audience, attachment)
