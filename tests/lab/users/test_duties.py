"""Separate duties."""

from contextlib import nullcontext

import pytest

from qcdaemon.lab.users.permissions import require_another_person
from qcdaemon.records.accounts import Role, Signature
from qcdaemon.records.errors import NotAllowed
from tests.support.evidence import START
from tests.support.site import PASSWORD

REASON = ("--reason", "for a test")
INVESTIGATION = ("--investigation", "INV-1")


def test_nobody_signs_for_their_own_measurements_nor_an_admin_for_any_until_the_lab_is_small(site):
    site.add_accounts()
    site.measure("DROPS_B1_1", percent=90, operator="the QA")
    site.upload(("DROPS_B1_1", 100), "DROPS_B1_1,<LOD,mg/L,5000")
    batch = ("DROPS", "B1")
    for action in (
        ("review", *batch),
        ("settle", *batch),
        ("invalidate", *batch, "--sample", 1),
        ("doubt", "close", 1),
    ):
        assert "you measured this batch" in site.signed("qa", *action, code=1).stderr
    assert "an admin keeps accounts" in site.signed("admin", "review", *batch, code=1).stderr
    assert "Small lab" not in site.report("B1").read_text("utf-8")

    site.edit("[site]", "[site]\nsmall_lab = true")
    site.signed("admin", "settings", "approve", code=1)
    site.signed("qa", "settings", "approve")
    site.signed("qa", "settle", *batch, *INVESTIGATION)
    site.signed("admin", "review", *batch)
    assert site.batch("B1").verdict == "PASS" and "Small lab" in site.report("B1").read_text("utf-8")


@pytest.mark.parametrize(
    ("operator", "is_own"),
    [
        ("FLAST", True),
        (" first last", True),
        ("Last, First", True),
        ("LAB\\flast", True),
        ("First", False),
        ("", False),
    ],
)
def test_an_operator_is_matched_to_the_user_name_or_the_full_name(operator, is_own):
    with pytest.raises(NotAllowed) if is_own else nullcontext():
        require_another_person(Signature("flast", "First Last", Role.QA, True, START, "x"), ["another", operator])


def test_invalidating_an_oos_needs_an_investigation(site):
    site.measure("DROPS_B1_1", percent=90)
    invalidate = ("invalidate", "DROPS", "B1", "--sample", 1, *REASON)
    assert "investigation" in site.command(*invalidate, code=1).stderr
    site.command(*invalidate, *INVESTIGATION)
    assert "(investigation INV-1)" in site.report("B1").read_text("utf-8")


def test_a_password_that_an_admin_set_signs_nothing_until_its_owner_replaces_it(site):
    site.measure("DROPS_B1_1")
    site.add_account("admin", "The admin", Role.ADMIN)
    admin = ("--user", "admin", *REASON)
    given = "one that the admin knows"

    def review(password, code):
        return site.command("review", "DROPS", "B1", "--user", "b", *REASON, typed=f"{password}\n", code=code)

    for setting in (("add", "b", "--role", "qa"), ("change", "b", "--password")):
        site.command("user", *setting, *admin, typed=f"{PASSWORD}\n{given}\n")
        site.signed("admin", "user", "change", "b", "--role", "admin")
        site.signed("admin", "user", "change", "b", "--role", "qa")
        assert "user password --user b" in review(given, 1).stderr
        assert "differ" in site.command("user", "password", "--user", "b", typed=f"{given}\n{given}\n", code=1).stderr
        site.command("user", "password", "--user", "b", typed=f"{given}\n{PASSWORD}\n")
        review(PASSWORD, 0)
