"""What a mail attaches: its report as HTML or PDF, or nothing."""

import logging

from qcdaemon.lab.site import Lab
from qcdaemon.records.errors import Refusal
from qcdaemon.records.reports import Attachment
from qcdaemon.reporting.pdf import NOT_INSTALLED, as_pdf, can_draw_pdf
from qcdaemon.store import memos

log = logging.getLogger(__name__)
_FAULT = "pdf fault"


def attachment_for(lab: Lab, name: str, page: bytes) -> Attachment | None:
    """If the PDF fails, the mail goes with nothing: HTML in its place might get the whole mail blocked."""
    email = lab.settings.email
    if email is None or email.attach == "html":
        return Attachment(f"{name}.html", page)
    if email.attach == "none":
        return None
    try:
        drawn = as_pdf(page)
    except (Refusal, OSError) as error:
        log.error("%s is mailed with no attachment: %s", name, error)
        memos.put(lab.db, _FAULT, str(error))
        return None
    memos.put(lab.db, _FAULT, "")
    return Attachment(f"{name}.pdf", drawn)


def wants_pdf(lab: Lab) -> bool:
    return lab.settings.email is not None and lab.settings.email.attach == "pdf"


def pdf_fault(lab: Lab) -> str:
    if not wants_pdf(lab):
        return ""
    if not can_draw_pdf():
        return f'Mails go with no report, though email.attach is "pdf". {NOT_INSTALLED}'
    if (cause := memos.get(lab.db, _FAULT)) and cause != NOT_INSTALLED:
        return f"The last report was mailed with no attachment: {cause}"
    return ""
