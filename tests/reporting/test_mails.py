import os

import pytest


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
def test_a_name_stays_text(site):
    for batch in ("<img src=x onerror=alert(1)>\rBcc: x@example.org", "..'; DROP TABLE test--", os.fsdecode(b"\xe4")):
        site.measure(f"DROPS_{batch}_1", sample_name="")
    assert not any(mail["Bcc"] for mail in site.mails) and len(site.mails) >= 3
    assert not any("<img" in mail.get_body(("html",)).get_content() for mail in site.mails)


def test_the_mail_names_every_flag_and_carries_the_report(mailing, mail_server):
    mailing.measure("DROPS_B1_1", percent=200)
    ((recipients, message),) = mail_server.received
    assert mail_server.subjects == ["INVALID: DROPS B1"] and recipients == ["manager@example.org", "qa@example.org"]
    for part in ("plain", "html"):
        body = message.get_body((part,)).get_content()
        assert "high leverage" in body and "out of range" in body and "Audit trail head" in body
    assert not any(tag in body for tag in ("<svg", "<link", "<img", 'src="data:')) and len(body) < 30_000
    assert "background: #f1e9f8" in body.partition("<body")[2]  # inlined
    assert next(message.iter_attachments()).get_content() == mailing.report("B1").read_text("utf-8")
    assert message["Date"] and message["Message-ID"]
