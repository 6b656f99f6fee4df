"""Today's code on the site, calibration and backup of an earlier version. See tests/released/README.md."""

import csv
import hashlib
import zipfile
from datetime import UTC, datetime

import pytest

from qcdaemon.console.app import create_app
from qcdaemon.records import system
from qcdaemon.records.batches import Use
from qcdaemon.store import batches, queues
from tests.support.console import Visitor
from tests.support.site import Site, command, records

USES = {
    "used": Use.USED,
    "flagged": Use.FLAGGED,
    "invalidated": Use.INVALIDATED,
    "not needed": Use.SPARE,
    "waiting for its replicates": Use.WAITING,
    "replaced by AAS": Use.SETTLED,
}


@pytest.fixture(params=[datetime(2026, 1, 21, 12, tzinfo=UTC), datetime(2040, 1, 1, tzinfo=UTC)], ids=["soon", "late"])
def any_day(request, monkeypatch):
    """Hours after the last record; and years after, when the calibration is overdue and nothing is still awaited."""
    shift = request.param - datetime.now(UTC)

    class Shifted(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + shift

    monkeypatch.setattr(system, "datetime", Shifted)


def assert_listed(found, expected, except_for=()):
    """A later version may list more about each, but nothing differently."""
    assert len(found) == len(expected)
    for new, old in zip(found, expected, strict=True):
        keys = old.keys() - set(except_for)
        assert {key: new[key] for key in keys} == {key: old[key] for key in keys}


def assert_unchanged(site, expected):
    lines = site.records("batches")
    as_released = [line | {"test": line["id"]} for line in lines]  # that release listed the id as `test`
    assert_listed(as_released, expected["batches"], except_for=["revision"])
    for new, old in zip(lines, expected["batches"], strict=True):
        if old["revision"]:  # otherwise it is waiting for spectra, and is reported when its time runs out
            assert new["revision"] == old["revision"] and new["report"], old["batch"]
    assert_listed(site.records("reference", "list"), expected["references"])
    assert set(site.held) == set(expected["held"])
    assert_verifies(site, expected)


def assert_verifies(site, expected):
    assert site.records("audit", "verify", "--head", expected["head"])[0]["ok"]


def test_it_verifies_as_it_is_and_lists_what_it_did(released, released_site):
    assert_unchanged(released_site, released.expected)
    for batch, uses in released.expected["uses"].items():
        assert sorted(released_site.judgement(batch).uses.values()) == sorted(USES[use] for use in uses)


def test_running_it_changes_no_verdict_and_no_report(any_day, released, released_site):
    reports = {path: path.read_bytes() for path in released.site.glob("reports/*/*_rev*.html")}
    assert len(reports) == len(released.expected["revisions"])
    released_site.command("run", "--once")
    assert_unchanged(released_site, released.expected)
    assert {path: path.read_bytes() for path in reports} == reports


def test_its_accounts_can_sign_and_its_suspension_still_stands(any_day, released, released_site):
    site = released_site
    site.command("run", "--once")
    for product, batch in (("SYRUP", "SPARE"), ("DROPS", "SETTLED"), ("DROPS", "INCOMPLETE"), ("DROPS", "SUSPENDED")):
        before = site.batch(batch)
        site.signed("qa", "review", product, batch)
        after = site.batch(batch)
        assert (after.verdict, after.result, after.revision) == (before.verdict, before.result, before.revision + 1)
    assert "suspended" in site.judgement("SUSPENDED").reasons[0]
    site.signed("qa", "rejudge", "DROPS", "PASS")
    assert site.batch("PASS").verdict == "CONFIRM" and "suspended" in site.judgement("PASS").reasons[0]
    site.signed("qa", "settle", "DROPS", "DRIFT0")
    assert (site.batch("DRIFT0").verdict, site.batch("DRIFT0").result) == ("PASS", "99.0")
    assert_verifies(site, released.expected)


def test_it_exports_a_table_and_bundles(released, released_site, tmp_path):
    released_site.command("export", tmp_path / "batches.csv")
    rows = csv.DictReader((tmp_path / "batches.csv").read_text("utf-8-sig").splitlines())
    assert {row["batch"]: (row["verdict"], row["result"] or None) for row in rows} == {
        line["batch"]: (line["verdict"], line["result"]) for line in released.expected["batches"]
    }
    for product, batch in (("SYRUP", "SPARE"), ("DROPS", "SETTLED"), ("DROPS", "INVALIDATED")):
        released_site.command("export", tmp_path / f"{batch}.zip", "--product", product, "--batch", batch)
        with zipfile.ZipFile(tmp_path / f"{batch}.zip") as bundle:
            for sha256, name in map(str.split, bundle.read("SHA256SUMS").decode().splitlines()):
                assert hashlib.sha256(bundle.read(name)).hexdigest() == sha256
            assert sum(name.startswith("rep") for name in bundle.namelist()) == released_site.batch(batch).revision


def test_every_issued_revision_check_and_batch_renders(released, released_site):
    site = released_site
    site.edit("", "[console]\n")
    visitor = Visitor(create_app(site.lab.settings), "qa")
    for old in released.expected["revisions"]:
        judgement = batches.issued_revisions(site.lab.db, old["test"])[old["number"] - 1].judgement
        assert (judgement.verdict, list(judgement.reasons)) == (old["verdict"], old["reasons"])
        page = visitor.get(f"/batches/{old['test']}/revisions/{old['number']}")
        assert page.status_code == 200 and f"<title>{old['verdict']}: " in page.text, old
    paths = [f"/batches/{line['test']}" for line in released.expected["batches"]]
    for path in (*paths, "/", "/held", "/aas", "/checks/1", "/checks/2", "/calibrations", "/alerts", "/audit"):
        assert visitor.get(path).status_code == 200, path


def test_its_backup_restores_into_a_new_site(any_day, released, tmp_path):
    command("restore", released.backup, "--config", tmp_path / "new" / "qcdaemon.toml")
    site = Site(tmp_path / "new")
    site.command("run", "--once")
    with site.lab:
        assert_unchanged(site, released.expected)


def test_its_calibration_predicts_as_it_did(released):
    expected = released.expected["predictions"]
    found = records("predict", released.qcal, *(released.site.parent / old["file"] for old in expected))
    assert_listed(found, expected, except_for=["file", "value", "uncertainty", "leverage", "ratios"])
    for new, old in zip(found, expected, strict=True):
        for key in ("value", "uncertainty", "leverage", "ratios"):
            assert new[key] == pytest.approx(old[key], rel=1e-6), (old["file"], key)


def test_the_upgrade_asks_no_control_of_old_verdicts(released, released_site):
    site = released_site
    site.work()
    for line in site.lines():
        if line.verdict == "PASS" and line.batch != "INVALIDATED":  # nearly the id of INVALID, which is now a doubt
            queues.judge_later(site.lab.db, line.product, line.batch)
    site.work()
    assert_unchanged(site, released.expected)
    site.register_control()
    site.control()
    assert_unchanged(site, released.expected)
    assert "no control lot" not in str(site.records("status")) and not site.doubts("PASS")
