import pytest

from qcdaemon.records.errors import Refusal
from tests.support.site import PASSWORD

REASON = ("--reason", "for a test")


def test_accounts(bare_site, monkeypatch):
    monkeypatch.undo()
    site, twice = bare_site, f"{PASSWORD}\n{PASSWORD}\n"
    assert (
        "needs an enabled admin"
        in site.command("user", "add", "a", "--role", "qa", *REASON, typed=twice, code=1).stderr
    )
    assert "10 to" in site.command("user", "add", "a", "--role", "admin", *REASON, typed="short\n", code=1).stderr
    site.command("user", "add", "a", "--role", "admin", *REASON, typed=twice)
    site.command("user", "add", "b", "--role", "QA", "--user", "a", *REASON, typed=f"{PASSWORD}\nthe first one\n")
    site.command("user", "password", "--user", "b", typed=f"the first one\n{PASSWORD}\n")
    assert "needs the role admin" in site.signed("b", "user", "change", "b", "--role", "admin", code=1).stderr
    assert "needs an enabled admin" in site.signed("a", "user", "change", "a", "--disable", code=1).stderr
    site.signed("a", "user", "change", "b", "--disable")
    with pytest.raises(Refusal, match="wrong"):
        site.signature("b")
    site.command("user", "add", "c", "--role", "admin", "--recover", *REASON, typed=twice)
    assert site.subjects == ["ACCOUNT RECOVERY: c"] and len(site.records("user", "list")) == 3
    stored = site.lab.db.path.read_bytes()
    assert PASSWORD.encode() not in stored and b"scrypt:32768:" in stored
