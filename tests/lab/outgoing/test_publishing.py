from datetime import timedelta


def test_a_report_that_cannot_be_written_is_mailed_anyway_and_written_later(mailing, mail_server):
    (obstacle := mailing.folder / "reports" / f"{mailing.now + timedelta(minutes=2):%Y-%m}").touch()
    mailing.measure("DROPS_B1_1")
    assert len(mail_server.received) == 1 and not mailing.records("status")[0]["healthy"]
    obstacle.unlink()
    mailing.command("run", "--once")
    assert mailing.report("B1").exists() and sum("B1" in subject for subject in mail_server.subjects) == 1
