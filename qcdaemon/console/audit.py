"""The audit trail."""

import json
from typing import Any

from flask import Blueprint, render_template, request

from qcdaemon.console.access import lab, needs
from qcdaemon.lab.users.permissions import Permission
from qcdaemon.records.reports import AuditEntry
from qcdaemon.store import accounts, audit

pages = Blueprint("audit", __name__)

PAGE = 50
_WITH_CHANGES = ("settings", "account changed", "password changed", "values entered")  # give each as before and after


@pages.get("/audit")
@needs(Permission.VIEW)
def trail() -> str:
    words = request.args.get("words", "").strip()[:200]
    entries = audit.entries(lab().db, words, request.args.get("before", type=int), PAGE + 1)
    return _page(entries[:PAGE], words=words, more=len(entries) > PAGE, is_whole=False)


@pages.get("/audit/<int:entry>")
@needs(Permission.VIEW)
def one_entry(entry: int) -> str:
    return _page([audit.entry(lab().db, entry)], is_whole=True)


def _page(entries: list[AuditEntry], **context: object) -> str:
    shown = [(entry, *_changes_and_detail(entry)) for entry in entries]
    return render_template("console/audit.html.j2", entries=shown, people=accounts.every(lab().db), **context)


def _changes_and_detail(entry: AuditEntry) -> tuple[dict[str, Any], Any]:
    try:
        detail = json.loads(entry.detail)
    except ValueError:
        return {}, entry.detail
    if not (isinstance(detail, dict) and entry.action.startswith(_WITH_CHANGES)):
        return {}, detail
    changes = {key: value for key, value in detail.items() if isinstance(value, list)}
    return changes, {key: value for key, value in detail.items() if key not in changes}
