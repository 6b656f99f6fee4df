"""Writing reports and putting mail in the outbox. Rendering happens outside any transaction."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from qcdaemon.formats.files import write_bytes
from qcdaemon.lab.outgoing.attaching import attachment_for
from qcdaemon.lab.outgoing.batch_reports import batch_report, draw_report, issued_report, store_report
from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import is_expected
from qcdaemon.records.reports import Attachment, BatchReport, Letter, MailLine, Topic
from qcdaemon.reporting import batch
from qcdaemon.reporting.checks import check_notice, render_check, render_upload, upload_notice
from qcdaemon.reporting.mails import address, batch_letter, notice_letter, wire_form
from qcdaemon.reporting.paths import record_path, report_path, revision_name
from qcdaemon.store import (
    batch_lists,
    batches,
    checks,
    mails,
    memos,
    notices,
    outbox,
    queues,
    references,
)
from qcdaemon.store.queues import Publication

log = logging.getLogger(__name__)
INDEX_BATCHES = 3000
_AT_ONCE = 20

_Attach = Callable[[str, bytes], Attachment | None]  # from a report's name and page


@dataclass(frozen=True)
class _ReportFile:
    path: Path  # below the reports folder
    page: bytes


@dataclass(frozen=True)
class _Posting:
    letter: Letter
    recipients: list[str]
    subject: str
    message_id: str
    message: bytes


def publish_pending(lab: Lab, now: datetime) -> int:
    """Publish a few of the waiting reports and notices. Returns how many were tried."""
    pending = queues.to_publish(lab.db, _AT_ONCE)
    if not pending:
        return 0
    reports = _store_reports(lab, pending, now)
    outcomes = [(publication, *_publish(lab, publication, reports, now)) for publication in pending]
    with lab.db.transaction(now):
        for publication, posting, error in outcomes:
            if posting and _needs_mail(lab, publication):
                _post(lab, publication, posting)
            queues.published(lab.db, publication, error)
    return len(pending)


def publish_all(lab: Lab, now: datetime) -> None:
    while publish_pending(lab, now):
        pass
    write_index(lab)


def write_index(lab: Lab) -> None:
    """Rewrite the page that lists the reports, if a batch has been judged since it was written."""
    path, version = lab.settings.site.reports / "index.html", str(batches.last_judgement_id(lab.db))
    if version != memos.get(lab.db, "index") or not path.exists():
        lines = batch_lists.lines(lab.db, batch_lists.Search(), INDEX_BATCHES + 1)
        page = batch.render_index(lines[:INDEX_BATCHES], len(lines) > INDEX_BATCHES, lab.letterhead())
        with suppress(OSError):  # the reports show the same fault, and it must not hold up their mail
            write_bytes(path, page.encode())
            memos.put(lab.db, "index", version)


def letter_of(lab: Lab, mail: MailLine, now: datetime) -> Letter:
    """Drawn again, since a mail is kept only until it is sent."""
    attach = partial(_named_only, lab)
    return _render(lab, mail.kind, mail.record, attach, now, {})[0]


def _store_reports(lab: Lab, pending: Sequence[Publication], now: datetime) -> dict[int, BatchReport]:
    """In one transaction, for speed. Returns what was gathered for them, by revision."""
    drawn = []
    for publication in pending:
        if publication.kind is Topic.BATCH and not batches.report(lab.db, publication.record):
            with suppress(Exception):  # it is tried again alone, which records the error
                drawn.append(draw_report(lab, batch_report(lab, batches.revision(lab.db, publication.record))))
    if drawn:
        with lab.db.transaction(now):
            for each in drawn:
                store_report(lab, each)
    return {each.report.revision.id: each.report for each in drawn}


def _publish(
    lab: Lab, publication: Publication, reports: Mapping[int, BatchReport], now: datetime
) -> tuple[_Posting | None, str | None]:
    """The mail, and what went wrong. A report that cannot be written is mailed all the same, and tried again."""
    posting = None
    try:
        is_mailed = _needs_mail(lab, publication)
        attach = partial(attachment_for if is_mailed else _named_only, lab)  # no PDF is drawn in vain
        letter, file = _render(lab, publication.kind, publication.record, attach, now, reports)
        posting = _addressed(lab, letter, now) if is_mailed else None
        if file:
            write_bytes(lab.settings.site.reports / file.path, file.page)
    except Exception as error:  # one report must never stop the rest
        log.error(
            "cannot publish %s %d: %s", publication.kind, publication.record, error, exc_info=not is_expected(error)
        )
        return posting, str(error) or repr(error)
    return posting, None


def _render(
    lab: Lab, kind: Topic, number: int, attach: _Attach, now: datetime, reports: Mapping[int, BatchReport]
) -> tuple[Letter, _ReportFile | None]:
    letterhead = lab.letterhead()
    match kind:
        case Topic.BATCH:
            report = reports.get(number) or batch_report(lab, batches.revision(lab.db, number))
            test = report.test
            path = Path(report_path(test.id, test.product, test.label, test.opened, report.revision.number))
            file = _ReportFile(path, issued_report(lab, report.revision, now))
            name = revision_name(test.product, test.label, report.test_number, report.revision.number)
            return batch_letter(report, attach(name, file.page), letterhead), file
        case Topic.CHECK:
            check = checks.check(lab.db, number)
            notice = check_notice(check)
            page = render_check(check, letterhead)
        case Topic.UPLOAD:
            upload = references.upload(lab.db, number)
            notice = upload_notice(upload)
            page = render_upload(upload, letterhead)
        case Topic.NOTICE:
            return notice_letter(notices.numbered(lab.db, number), letterhead), None
    file = _ReportFile(Path(record_path(kind, number)), page.encode())
    attachment = attach(file.path.stem, file.page)
    return notice_letter(notice, letterhead, attachment, has_report=True), file


def _named_only(lab: Lab, name: str, page: bytes) -> Attachment | None:
    email = lab.settings.email
    return None if email and email.attach == "none" else Attachment(name, b"")


def _needs_mail(lab: Lab, publication: Publication) -> bool:
    return publication.mailed and not mails.exists(lab.db, publication.kind, publication.record)


def _addressed(lab: Lab, letter: Letter, now: datetime) -> _Posting:
    email = lab.settings.email
    recipients = email.recipients(letter.audience) if email else []
    message = address(letter, email.sender if email else "qcdaemon@localhost", recipients, now)
    return _Posting(letter, recipients, str(message["Subject"]), str(message["Message-ID"]), wire_form(message))


def _post(lab: Lab, publication: Publication, posting: _Posting) -> None:
    """The message is stored whole, so that one sent twice after a crash has the same Message-ID."""
    letter = posting.letter
    mail = mails.add(lab.db, publication.kind, publication.record, posting.message_id, posting.subject, letter.alert)
    outbox.post(lab.db, mail, letter.audience, posting.message)
    lab.db.audit("mail queued", posting.subject, posting.recipients)
