"""No limit changes without a name on it."""

import time

import pytest

from qcdaemon.config import Console
from qcdaemon.console.app import create_app
from qcdaemon.lab.settings_changes import fingerprint, record_settings, waiting
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.approving_settings import approve_settings
from qcdaemon.records.errors import Refusal
from tests.support.console import Visitor
from tests.support.site import PASSWORD, eventually

LIMITS = ('"94.0 %", "106.0 %"', '"90.0 %", "110.0 %"')


def text_of(mail):
    return mail.get_body(("plain",)).get_content()


def test_wider_limits_wait_for_qa_with_the_old_ones_in_force(site):
    site.add_accounts()
    site.edit(*LIMITS)
    site.measure("DROPS_B1_1", percent=92.5)
    site.work()
    assert site.batch("B1").verdict == "OOS" and not site.records("status")[0]["healthy"]
    (mail,) = [mail for mail in site.mails if mail["Subject"].startswith("TO SIGN")]
    assert "product[DROPS].limits" in text_of(mail) and "110.0 %" in text_of(mail)
    assert [change["after"] for change in site.records("settings", "waiting")] == [["90.0 %", "110.0 %"]]
    for user in ("analyst", "admin"):
        assert "needs the role qa" in site.signed(user, "settings", "approve", code=1).stderr
    assert "110.0 %" in site.signed("qa", "settings", "approve").stderr

    record_settings(site.lab, site.now)  # by a process that still has the old values
    site.lab = Lab.open(site.config)
    site.measure("DROPS_B2_1", percent=92.5)
    assert (site.batch("B1").verdict, site.batch("B2").verdict) == ("OOS", "PASS")
    entry = site.records("audit", "list", "settings changed")[-1]
    assert entry["actor"] == "qa" and "for a test" in entry["detail"] and "110.0 %" in entry["detail"]
    assert "nothing was signed" in site.signed("qa", "settings", "approve", code=1).stderr
    site.command("audit", "verify")


def test_what_decides_a_verdict_or_what_is_taken_in_waits_and_the_rest_does_not(bare_site):
    site = bare_site
    site.add_accounts()
    governed = [
        ('"test*"', '"*B1*"'),
        ("control_hours = 12", "control_hours = 99"),
        ("since = 2020", "since = 2030"),
        ('code = "SYRUP"', 'code = "ELIXIR"'),
        ("[site]", "[site]\nsmall_lab = true"),
        ("[checks]", "[checks]\nmargin_percent = 9"),
        ('folder = "references"', ""),
        ('name = "vertex70"', 'name = "alpha"'),
    ]
    before = site.lab.settings
    for change in governed:
        site.edit(*change)
        assert site.lab.settings == before and waiting(site.lab)
        site.edit(*(change[::-1] if change[1] else ("[checks]", f"[checks]\n{change[0]}")))
    site.edit(*LIMITS)
    site.edit('folder = "inbox"', 'folder = "share"')
    site.edit("", '\n[backup]\nfolder = "backups"\n')
    assert site.lab.settings.instrument[0].folder.name == "share" and site.lab.settings.backup
    assert [change.key for change in waiting(site.lab)] == ["product[DROPS].limits"]


def test_a_signature_is_for_the_difference_that_was_seen(bare_site):
    bare_site.add_accounts()
    bare_site.edit(*LIMITS)
    seen = fingerprint(waiting(bare_site.lab))
    bare_site.edit("110.0 %", "120.0 %")
    with pytest.raises(Refusal, match="changed since"):
        approve_settings(bare_site.lab, seen, bare_site.signature())


def test_a_running_service_takes_up_what_is_signed_in_the_console(site):
    site.add_accounts()
    site.edit(*LIMITS)
    with site.serving():
        site.drop("DROPS_B1_1", percent=92.5)
        eventually(lambda: [line for line in site.lines("B1") if line.verdict == "OOS"])
        visitor = Visitor(create_app(site.lab.requested.model_copy(update={"console": Console()})), "qa")
        assert "110.0 %" in visitor.get("/settings").text
        visitor.post("/settings/approve", seen=fingerprint(waiting(site.lab)), password=PASSWORD, reason="CC-7")
        eventually(lambda: any(subject.startswith("SIGNED") for subject in site.subjects))
        time.sleep(1.2)  # each worker looks once a second
        site.drop("DROPS_B2_1", percent=92.5)
        eventually(lambda: [line for line in site.lines("B2") if line.verdict == "PASS"])


def test_with_no_accounts_a_change_applies_and_its_alert_lists_the_batches(site):
    site.measure("DROPS_B1_1")
    site.edit(*LIMITS)
    site.measure("DROPS_B2_1", percent=92.5)
    site.measure("SYRUP_S1_1")
    site.edit(*LIMITS[::-1])
    site.work()
    widened, put_back = (text_of(mail) for mail in site.mails if mail["Subject"].startswith("SETTINGS CHANGED"))
    assert "DROPS B1 | PASS" in widened and "DROPS B2 | PASS | 92" in put_back
    assert "B1" not in put_back and "S1" not in put_back and len(site.records("alerts")) == 2


def test_a_change_of_recipients_applies_at_once_and_the_old_ones_hear(mailing, mail_server):
    mailing.add_accounts()
    mailing.edit('\nreports_to = ["manager@', '\nreports_to = ["other@')
    mailing.work()
    ((recipients, mail),) = mail_server.received
    assert mail["Subject"].startswith("RECIPIENTS CHANGED")
    assert {"manager", "other"} <= {address.partition("@")[0] for address in recipients}
