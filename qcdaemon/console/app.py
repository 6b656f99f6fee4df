"""The Flask application: its protections and its pages."""

from functools import partial
from importlib.resources import files

from flask import Flask, Response, g, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFProtect
from werkzeug.exceptions import SecurityError
from werkzeug.middleware.proxy_fix import ProxyFix

from qcdaemon.config import Settings
from qcdaemon.console import (
    access,
    alerts,
    audit,
    batches,
    bench,
    calibrations,
    controls,
    errors,
    forms,
    plans,
    references,
    users,
)
from qcdaemon.console import settings as settings_page
from qcdaemon.console.frame import page_context
from qcdaemon.lab.site import Lab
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

    app.extensions["forms"] = forms.FormMemory()
    app.context_processor(partial(page_context, settings))
    app.after_request(forms.remember_outcome)
    app.teardown_request(forms.end_submission)

    @app.before_request
    def open_lab() -> ResponseReturnValue | None:
        g.account = None
        if isinstance(request.routing_exception, SecurityError):  # the host's name is not ours
            return None
        g.lab = Lab(settings)
        access.identify()
        return forms.repeat_outcome() or access.check_access()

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

    CSRFProtect(app)  # after `check_access`, so that a stranger's upload is refused before it is read
    for error in errors.EXPLAINED:
        app.register_error_handler(error, errors.explain)
    for module in (bench, batches, references, controls, calibrations, plans, alerts, audit, settings_page, users):
        app.register_blueprint(module.pages)
    return app
