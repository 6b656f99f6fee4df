"""A quick share of the random lab histories, with whole reports and mails. `benchmarks.histories` plays many more."""

import pytest

from qcdaemon.lab.intake.reference_rows import RowImporter
from tests.support.histories.machine import Tally, play
from tests.support.histories.mail import RealMail, bare_mail
from tests.support.histories.stage import Stage


def test_no_history_has_a_false_pass_a_missing_mail_or_a_broken_audit_trail(tmp_path, qcal, mail_server):
    tally = Tally()
    try:
        play(Stage(tmp_path, qcal, RealMail(mail_server)), tally, count=15, number=1, shrink=False)
    finally:
        print(*tally.failing, sep="\n")
    assert tally.passes["a PASS"]


def test_the_histories_notice_evidence_that_vanishes(tmp_path, qcal, monkeypatch):
    monkeypatch.setattr(RowImporter, "_mention", lambda importer, row: None)
    with bare_mail() as mail, pytest.raises(AssertionError, match="false PASS"):
        play(Stage(tmp_path, qcal, mail), Tally(), count=200, number=1, shrink=False)
