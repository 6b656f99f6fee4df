"""A restore gives no PASS that the records it replaces would have prevented."""

import pytest

from qcdaemon.lab.site import Lab

REASON = ("--reason", "for a test")


@pytest.fixture
def restore(site, tmp_path):
    """Backs the site up now, and returns a function that restores it."""
    site.measure("DROPS_OLD_1")
    site.measure("DROPS_KEPT_1")
    site.command("backup", tmp_path / "a.backup")

    def restore(destroy=False):
        site.lab.db.close()
        if destroy:
            site.lab.db.path.write_bytes(b"damaged" * 100)
        site.command("restore", tmp_path / "a.backup", "--replace")
        site.lab = Lab.open(site.config)
        site.work()

    return restore


def test_what_the_replaced_records_held_against_batches_and_the_instrument_still_counts(site, restore):
    site.upload(("DROPS_OLD_1", 88), ("DROPS_LATER_1", 88))
    site.simulator.gain = 1.05
    site.pairs("A", 8, percent=92)
    restore()
    site.measure("DROPS_LATER_1", percent=96)
    assert not any(subject.startswith("PASS") for subject in site.subjects)
    assert "DROPS A0 | OOS | not there" in site.mails[0].get_body(("plain",)).get_content()
    site.command("doubt", "close", site.records("doubt", "list")[0]["doubt"], *REASON)
    assert {line.verdict for line in site.lines() if line.batch != "KEPT"} == {"CONFIRM"}
    assert all(site.doubts(batch) for batch in ("OLD", "A0", "LATER")) and "suspended" in str(site.records("status"))
    site.command("audit", "verify")


@pytest.mark.parametrize("destroy", [True, False])
def test_one_doubt_is_on_all_that_is_first_judged_until_qa_closes_it(site, restore, destroy):
    site.measure("DROPS_GAP_1")
    restore(destroy)
    site.measure("DROPS_NEW_1")
    assert [line.verdict for line in site.lines()] == ["PASS", "PASS", "CONFIRM", "CONFIRM"]
    (doubt,) = site.records("doubt", "list")
    assert not site.records("status")[0]["healthy"]
    site.command("doubt", "close", doubt["doubt"], "--reason", "nothing was uploaded since")
    assert {line.verdict for line in site.lines()} == {"PASS"} and site.records("status")[0]["healthy"]
    assert all(words in site.report("GAP").read_text("utf-8") for words in ("were restored", "nothing was uploaded"))
