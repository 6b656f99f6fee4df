"""What all forms share: one action for a double click, and typed values that outlive a refusal.

Each form sends its name, the page that it is on, and a ticket that is new each time the page is drawn.
"""

import copy
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

from flask import Response, current_app, g, redirect, request, session
from flask.typing import ResponseReturnValue

REPEAT_SECONDS = 60
DRAFT_SECONDS = 3600
MOST_KEPT = 500
MOST_ON_A_PAGE = 3
_NOT_TYPED = ("csrf_token", "form", "page", "ticket", "data")

T = TypeVar("T")
Typed = dict[str, list[str]]


class _Recent(Generic[T]):
    """Values that are forgotten after a while, or when there are too many."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._values: dict[Hashable, tuple[float, T]] = {}
        self._lock = Lock()

    def get(self, key: Hashable) -> T | None:
        kept = self._values.get(key)
        return kept[1] if kept and time.monotonic() < kept[0] else None

    def get_or_add(self, key: Hashable, value: T) -> T:
        with self._lock:
            if (found := self.get(key)) is not None:
                return found
            self._values[key] = (time.monotonic() + self._seconds, value)
            if len(self._values) > MOST_KEPT:
                del self._values[next(iter(self._values))]
            return value

    def forget(self, key: Hashable) -> None:
        with self._lock:
            self._values.pop(key, None)


@dataclass
class _Submission:
    """Once it is done, it has where it led and the session that it left, with its message."""

    in_progress: Lock = field(default_factory=Lock)
    location: str = ""
    session: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class FormMemory:
    submissions: _Recent[_Submission] = field(default_factory=lambda: _Recent(REPEAT_SECONDS))
    drafts: _Recent[dict[str, Typed]] = field(default_factory=lambda: _Recent(DRAFT_SECONDS))


def repeat_outcome() -> ResponseReturnValue | None:
    """If this very form was sent a moment ago, wait for that to end, and give its answer again."""
    if not _is_own_form() or not request.form.get("ticket"):
        return None
    sent = (request.path, *request.form.items(multi=True), *(file.filename for file in request.files.values()))
    submission = _memory().submissions.get_or_add(hash(sent), _Submission())
    submission.in_progress.acquire()
    g.submission = submission
    if not submission.location:
        return None
    session.clear()
    session.update(copy.deepcopy(submission.session))
    return redirect(submission.location, 303)


def remember_outcome(response: Response) -> Response:
    """Not a request to sign in: once that is done, the same form must work."""
    was_let_in = g.get("account") or request.endpoint == "users.enter"
    if "submission" in g and was_let_in and response.status_code == 303:
        g.submission.location = response.location
        g.submission.session = copy.deepcopy(dict(session))
    return response


def end_submission(_: BaseException | None) -> None:
    if "submission" in g:
        g.pop("submission").in_progress.release()


def page_of_form() -> str | None:
    """Where the form that was sent stands, if it is one of the console's."""
    if _is_own_form() and "page" in request.form:
        return own_path(request.form["page"])
    return None


def keep_draft() -> None:
    """For its sender, that page and that form alone. Passwords are never kept."""
    page = page_of_form()
    if page is None or "user" not in session:
        return
    typed = {key: values for key, values in request.form.lists() if "password" not in key and key not in _NOT_TYPED}
    drafts = _memory().drafts.get_or_add(_draft_key(page), {})
    drafts[request.form.get("form", "")] = typed
    if len(drafts) > MOST_ON_A_PAGE:
        del drafts[next(iter(drafts))]


def forget_draft() -> None:
    """All of the page's: once one form has succeeded, the others' may be out of date."""
    _memory().drafts.forget(_draft_key(page_of_form() or ""))


def draft(name: str) -> Typed:
    """Of a form on the page that is being drawn."""
    return (_memory().drafts.get(_draft_key(request.path)) or {}).get(name, {})


def own_path(path: str) -> str:
    """Only ever a place in this console."""
    return path if path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable() else "/"


def _draft_key(page: str) -> Hashable:
    return session.get("user"), urlsplit(page).path


def _is_own_form() -> bool:
    """One that is too large is not read, so that its sender can be told why."""
    if request.method != "POST" or (request.content_length or 0) > (request.max_content_length or 0):
        return False
    return urlsplit(request.referrer or "").netloc == request.host


def _memory() -> FormMemory:
    return current_app.extensions["forms"]
