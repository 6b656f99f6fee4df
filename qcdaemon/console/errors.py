"""What the console says when something cannot be done."""

import sqlite3

from flask import flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException

from qcdaemon.console import forms
from qcdaemon.console.access import LONGEST_MESSAGE
from qcdaemon.records.errors import NotAllowed, NotFound, Refusal

EXPLAINED = (Refusal, HTTPException, sqlite3.OperationalError, OverflowError)


def explain(error: Exception) -> ResponseReturnValue:
    """A refused form goes back to its page, with what was typed."""
    status, message = _status_and_message(error)
    page = forms.page_of_form() if request.endpoint else None
    if page:
        forms.keep_draft()
    if page and status in (400, 403):
        flash(message[:LONGEST_MESSAGE], "bad")
        return redirect(page, 303)
    return render_template("console/error.html.j2", message=message, back=page), status


def _status_and_message(error: Exception) -> tuple[int, str]:
    match error:
        case NotAllowed():
            return 403, error.sentence
        case NotFound():
            return 404, error.sentence
        case Refusal():
            return 400, error.sentence
        case CSRFError():
            return 400, "This form had expired, so nothing was done. Send it again from a fresh page."
        case HTTPException(code=404 | 405) | OverflowError():
            return 404, "There is no such page."
        case HTTPException(code=413):
            return 413, f"That is over the limit of {(request.max_content_length or 0) >> 10:,} KB for this page."
        case HTTPException(code=500):
            return 500, "Something went wrong in the service. Look whether your action was done, and tell IT."
        case HTTPException():
            return error.code or 500, error.description or ""
    return 503, f"The database cannot be used just now ({error}). Try again, and tell IT if it lasts."
