import pytest

from qcdaemon.calibration.qcal import unlock
from qcdaemon.console.app import create_app
from qcdaemon.lab.calibrations.lifting import lift_suspension
from qcdaemon.lab.outgoing.health import problems
from qcdaemon.lab.outgoing.weekly_digest import weekly_digest
from qcdaemon.records.errors import Refusal
from qcdaemon.store import batches, controls
from tests.support.console import Visitor
from tests.support.site import PASSWORD


@pytest.fixture
def general(calibration):
    return calibration.digest


@pytest.fixture
def own(plain_qcal):
    return unlock(plain_qcal).digest


@pytest.fixture
def two(site):
    """A site with the instruments vertex70 and second, and one calibration for both."""
    (site.folder / "other").mkdir()
    site.edit("", '\n[[instrument]]\nname = "second"\nfolder = "other"\nquiet_seconds = 0\n')
    return site


def on(site, folder):
    site.inbox = site.folder / folder
    return site


def digests(site, batch):
    """Of each of its tests."""
    return [batches.test(site.lab.db, line.test).activation.digest for line in site.lines(batch)]


def activate(site, digest, *options, **more):
    arguments = ("--name", "iron", "--waive", "control", "--reason", "for a test")
    return site.command("activate", digest, *arguments, *options, **more).output


def test_an_instrument_keeps_its_own_calibration_until_it_is_given_the_general_one(two, plain_qcal, general, own):
    two.activate(plain_qcal, instrument="SECOND")
    assert f"second keeps its own calibration, {own[:12]}" in activate(two, general)
    on(two, "inbox").measure("DROPS_B1_1")
    on(two, "other").measure("DROPS_B2_1")
    assert (digests(two, "B1"), digests(two, "B2")) == ([general], [own])
    assert "active as second's own iron" in two.command("calibrations").output
    assert '"instrument": "second"' in two.command("audit", "list", "activated").output
    assert "iron on second, its own" in str(weekly_digest(two.lab, two.now))

    assert "follows the general one" in activate(two, general, "--instrument", "second")
    two.measure("DROPS_B3_1")
    assert "keeps" not in activate(two, own)
    two.measure("DROPS_B4_1")
    assert (digests(two, "B3"), digests(two, "B4")) == ([general], [own])
    assert "no instrument" in activate(two, own, "--instrument", "third", code=1)
    two.command("audit", "verify")


def test_a_batch_on_both_instruments_has_a_test_for_each_and_an_oos_on_one_stops_the_other(
    two, plain_qcal, general, own
):
    two.activate(plain_qcal, instrument="second")
    on(two, "inbox").measure("DROPS_B1_1", percent=90)
    on(two, "other").measure("DROPS_B1_1")
    assert digests(two, "B1") == [general, own]
    assert [line.verdict for line in two.lines("B1")] == ["OOS", "CONFIRM"]


def test_rejudging_follows_the_instrument_and_a_mixed_test_is_split_first(two, plain_qcal, general, own):
    on(two, "inbox").measure("DROPS_B1_1")
    on(two, "other").measure("DROPS_B1_2")
    two.measure("DROPS_B2_1")
    two.activate(plain_qcal, instrument="second")
    two.command("rejudge", "DROPS", "B2", "--reason", "its own")
    assert digests(two, "B2") == [own]
    assert "different calibrations" in two.command("rejudge", "DROPS", "B1", "--reason", "its own", code=1).stderr
    files = [f"DROPS_B1_2.{counter}" for counter in range(3)]
    two.command("reassign", *files, "--product", "DROPS", "--batch", "B1", "--sample", 2, "--reason", "its own")
    assert digests(two, "B1") == [general, own]
    assert [line.verdict for line in two.lines("B1")] == ["PASS", "PASS"]


def test_a_control_is_read_by_its_own_instruments_calibration_and_vouches_only_there(
    two, qcal, plain_qcal, general, own
):
    two.activate(qcal, waive=())
    two.activate(plain_qcal, waive=(), instrument="second")
    two.register_control()
    on(two, "inbox").control()
    on(two, "other").measure("DROPS_B1_1")  # under the same serial number
    assert two.batch("B1").verdict == "INCOMPLETE"
    two.control()
    assert two.batch("B1").verdict == "PASS"
    assert [(run.instrument, run.digest) for run in controls.runs(two.lab.db)] == [
        ("vertex70", general),
        ("second", own),
    ]


def test_a_check_suspends_and_a_lift_frees_an_instruments_own_calibration(two, plain_qcal, own):
    two.activate(plain_qcal, instrument="second")
    two.simulator.gain = 1.04
    on(two, "other").pairs("DRIFT", 3)
    assert (two.last_check.digest, two.last_check.instrument) == (own, "second")
    assert list(problems(two.lab, two.now)) == ["calibration iron on second"]
    with pytest.raises(Refusal, match="no OK check on second"):
        lift_suspension(two.lab, "iron", two.signature())
    two.simulator.gain = 1
    two.pairs("FIXED", 6)
    two.command("check")
    lift_suspension(two.lab, "iron", two.signature())
    assert not problems(two.lab, two.now)


@pytest.mark.parametrize("folder", ["other", "moved"])
def test_a_renamed_instruments_files_are_held_until_it_is_given_a_calibration(two, plain_qcal, general, own, folder):
    two.activate(plain_qcal, instrument="second")
    two.edit('name = "second"\nfolder = "other"', f'name = "alpha"\nfolder = "{folder}"')
    (two.folder / folder).mkdir(exist_ok=True)
    on(two, "inbox").measure("DROPS_B1_1")
    on(two, folder).measure("DROPS_B2_1")
    assert (digests(two, "B1"), digests(two, "B2"), len(two.held)) == ([general], [], 3)
    assert 'was named "second"' in problems(two.lab, two.now)["product DROPS"]
    two.activate(plain_qcal, instrument="alpha")
    two.work()
    assert digests(two, "B2") == [own] and not two.held


def test_files_held_under_a_wrong_name_get_their_own_calibration_when_the_name_is_put_back(two, plain_qcal, own):
    two.activate(plain_qcal, instrument="second")
    two.edit('"second"', '"alpha"')
    on(two, "other").measure("DROPS_B1_1")
    two.edit('"alpha"', '"second"')
    two.work()
    assert digests(two, "B1") == [own]


def test_instruments_that_swap_names_must_each_be_given_a_calibration(two, qcal, plain_qcal, general):
    two.activate(plain_qcal, instrument="second")
    two.edit('name = "second"', 'name = "swapped"')
    two.edit('name = "vertex70"', 'name = "second"')
    two.edit('name = "swapped"', 'name = "vertex70"')
    on(two, "inbox").measure("DROPS_B1_1")
    on(two, "other").measure("DROPS_B2_1")
    assert len(two.held) == 6
    two.activate(qcal, instrument="second")
    two.work()
    assert (digests(two, "B1"), digests(two, "B2")) == ([general], [])


def test_the_console_approves_a_calibration_for_one_instrument(two, plain_qcal, own):
    (path := two.folder / "own.qcal").write_bytes(plain_qcal)
    two.edit("", "[console]\n")
    two.add_accounts()
    two.signed("analyst", "submit", path)
    qa = Visitor(create_app(two.lab.settings), "qa")
    assert "second only" in qa.get(f"/calibrations/{own}").text
    qa.post(f"/calibrations/{own}/approve", name="iron", instrument="second", reason="moved", password=PASSWORD)
    assert "second has its own calibration" in qa.get(f"/calibrations/{own}").text
