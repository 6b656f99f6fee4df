"""The console through Flask's test client."""

import html
import re
from collections import defaultdict
from dataclasses import dataclass, field
from html.parser import HTMLParser

from tests.support.site import PASSWORD


@dataclass
class Form:
    """`values` are what a browser would send as it stands."""

    action: str
    values: dict = field(default_factory=lambda: defaultdict(list))
    visible: set = field(default_factory=set)

    @property
    def shown(self):
        return {name: self.values[name] for name in self.visible if any(self.values[name])}


class _Forms(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self._select = None
        self._option = None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.found.append(Form(given.get("action")))
        elif tag == "input" and given.get("type") != "file":
            form = self.found[-1]
            if given.get("type") not in ("checkbox", "radio") or "checked" in given:
                form.values[given["name"]].append(given.get("value", ""))
            if given.get("type") != "hidden":
                form.visible.add(given["name"])
        elif tag == "select":
            self.found[-1].visible.add(given["name"])
            self._select = self.found[-1].values[given["name"]]
            self._select.append(None)
        elif tag == "option":
            self._option = given

    def handle_data(self, text):
        if self._option is not None and (self._select[-1] is None or "selected" in self._option):
            self._select[-1] = self._option.get("value", text)
        self._option = None


def forms_in(page):
    return _Forms(page).found


def messages(page):
    """The outcome of the last action, each with its tone."""
    found = re.findall(r'<p class="message (\w+)" role="\w+">(.*?)</p>', page, re.DOTALL)
    return [(tone, html.unescape(text)) for tone, text in found]


def words(page):
    """As a reader sees them."""
    page = re.sub(r"<style>.*?</style>", "", page, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


class Visitor:
    def __init__(self, app, user=None, password=PASSWORD):
        self.client = app.test_client()
        if user:
            assert self.post("/sign-in", user=user, password=password).status_code == 303

    def get(self, path, **options):
        return self.client.get(path, **options)

    def read(self, path):
        response = self.get(path)
        assert response.status_code == 200, path
        return words(response.text)

    def post(self, path, **form):
        """With a token, but from no page."""
        token = re.search(r'name="csrf_token" value="(.*?)"', self.get("/sign-in").text)[1]
        return self.client.post(path, data={"csrf_token": token, **form})

    def forms(self, path):
        return {form.values["form"][0]: form for form in forms_in(self.get(path).text) if "form" in form.values}

    def send(self, form, **typed):
        """A signed form gets its reason and password, unless they are given."""
        signing = {"reason": "for a test", "password": PASSWORD} if "reason" in form.values else {}
        data = {**form.values, **signing, **typed}
        return self.client.post(form.action, data=data, headers={"Referer": "http://localhost/"})

    def submit(self, path, form, /, **typed):
        """Returns the message on the page that follows."""
        response = self.send(self.forms(path)[form], **typed)
        assert response.status_code == 303, words(response.text)
        ((_, message),) = messages(self.get(response.location).text)
        return message

    def idle(self):
        with self.client.session_transaction() as session:
            session["active"] -= 16 * 60
