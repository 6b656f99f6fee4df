"""The Flask application: its protections, its errors, and its pages."""

import sqlite3
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, flash, g, redirect, render_template, request, session
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError, CSRFProtect
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix

from qcdaemon.config import Settings
from qcdaemon.console import access, audit, batches, bench, calibrations, controls, references, users
from qcdaemon.console import settings as settings_page
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, may
from qcdaemon.records.accounts import Role
from qcdaemon.records.errors import NotAllowed, NotFound, Refusal
from qcdaemon.reporting.rendering import configure
from qcdaemon.store import memos

_HEADERS = {
    # Reports carry their stylesheet inline, so that they stand alone; scripts are only ever our own file.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_KEPT_FOR_RETYPING = 2500  # characters; they travel in the session's cookie


def create_app(settings: Settings) -> Flask:
    console = settings.console
    assert console
    app = Flask("qcdaemon", template_folder=str(files("qcdaemon.templates")), static_folder=None)
    with Lab(settings) as lab:
        app.secret_key = memos.secret(lab.db, "console")
    app.config.update(
        SESSION_COOKIE_NAME=f"qcdaemon_{console.address[1]}",  # cookies are not kept apart by port
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=console.is_encrypted,
        MAX_CONTENT_LENGTH=access.FORM_BYTES,
        TRUSTED_HOSTS=console.trusted_hosts,
        WTF_CSRF_TIME_LIMIT=None,  # the token ends with the session
    )
    if console.proxy:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_host=1)  # type: ignore[method-assign]
    configure(app.jinja_env).autoescape = True

    @app.before_request
    def open_lab() -> ResponseReturnValue | None:
        g.lab, g.account = Lab(settings), None
        return access.check_access()

    @app.teardown_request
    def close_lab(_: BaseException | None) -> None:
        if "lab" in g:
            g.lab.db.close()

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if console.is_encrypted:
            response.headers["Strict-Transport-Security"] = "max-age=31536000"
        return response

    @app.context_processor
    def shared() -> dict[str, Any]:
        page = {
            "letterhead": g.lab.letterhead(),
            "account": g.account,
            "Role": Role,
            "Permission": Permission,
            "may": may,
            "products": g.lab.settings.product,
        }
        return page | {"typed": session.pop("typed", {}) if request.endpoint != "bench.live" else {}}

    CSRFProtect(app)  # after `check_access`, so that a stranger's upload is refused before it is read
    for error in (Refusal, HTTPException, sqlite3.OperationalError, OverflowError):
        app.register_error_handler(error, _explain)
    for module in (bench, batches, references, controls, calibrations, audit, settings_page, users):
        app.register_blueprint(module.pages)
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    """A refused form goes back to its page with what was typed, less any password."""
    status, message = _status_and_message(error)
    back = urlsplit(request.referrer or "")
    if status == 400 and isinstance(error, Refusal) and request.method == "POST" and back.netloc == request.host:
        flash(message[:600], "bad")
        typed = {
            key: values
            for key, values in request.form.lists()
            if "password" not in key and key not in ("csrf_token", "data")
        }
        session["typed"] = typed if len(str(typed)) < _KEPT_FOR_RETYPING else {}
        return redirect(access.own_path(f"{back.path}?{back.query}".rstrip("?")), 303)
    if "lab" not in g or (request.url_rule is None and status != 404):
        return Response(message, status, mimetype="text/plain")
    return render_template("console/error.html.j2", message=message), status


def _status_and_message(error: Exception) -> tuple[int, str]:
    if isinstance(error, Refusal):
        return 403 if isinstance(error, NotAllowed) else 404 if isinstance(error, NotFound) else 400, error.sentence
    if isinstance(error, CSRFError):
        return 400, "This form has expired, so nothing was done. Go back, reload the page, and try again."
    if isinstance(error, HTTPException):
        too_large = f"That is over the limit of {(request.max_content_length or 0) >> 10:,} KB for this page."
        return error.code or 500, too_large if error.code == 413 else error.description or ""
    if isinstance(error, OverflowError):
        return 404, "There is no such record."
    return 503, f"The database cannot be used just now ({error}). Try again, and tell IT if it lasts."
