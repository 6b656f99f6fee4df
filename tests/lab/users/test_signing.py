import pytest

from qcdaemon.lab.intake.reassigning import reassign
from qcdaemon.lab.users.signing import authenticate
from qcdaemon.records.batches import SampleName
from qcdaemon.records.errors import NotAllowed, Refusal
from tests.support.site import PASSWORD

REASON = ("--reason", "for a test")


def test_with_accounts_the_command_line_needs_the_password_and_the_role(site):
    site.measure("DROPS_B1_1", percent=90)
    site.add_accounts()
    assert "--user" in site.command("review", "DROPS", "B1", *REASON, code=1).stderr
    assert "wrong" in site.command("review", "DROPS", "B1", "--user", "qa", *REASON, typed="guess\n", code=1).stderr
    assert "needs the role qa" in site.signed("analyst", "review", "DROPS", "B1", code=1).stderr
    with pytest.raises(NotAllowed):  # an analyst cannot move an OOS out of the way
        moved = [reading.measurement for reading in site.readings("B1")]
        reassign(site.lab, moved, SampleName("DROPS", "B2", 1), site.signature("analyst"), site.seen("B1"))
    site.signed("analyst", "acknowledge", site.records("alerts")[0]["alert"])
    report = site.report("B1").read_text("utf-8")
    assert (
        "The analyst</b> acknowledged" in report and "(unsigned). Reason" not in report and not site.records("alerts")
    )


def test_guessing_is_throttled_and_the_right_password_waits_too(bare_site):
    bare_site.add_accounts()
    for password, words in (*[("guess", "is wrong")] * 5, (PASSWORD, "too many")):
        with pytest.raises(Refusal, match=words):
            authenticate(bare_site.lab, "qa", password, bare_site.now)
    bare_site.wait(minutes=11)
    assert bare_site.signature("qa").signed
