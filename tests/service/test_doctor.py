def test_doctor_gives_each_remedy_and_sends_a_test_mail(site, mail_server):
    site.edit("", mail_server.settings())
    assert all(finding["ok"] for finding in site.records("doctor", "--mail")) and mail_server.subjects[0].startswith(
        "TEST"
    )
    mail_server.refused_addresses.add("qa@example.org")
    site.inbox.rmdir()
    failed = [finding["detail"] for finding in site.records("doctor", "--mail", code=1) if not finding["ok"]]
    assert len(failed) == 2 and "its mount" in failed[0] and "refused qa@example.org" in failed[1]
    site.config.write_text("[sight]")
    assert "no such setting" in site.records("doctor", code=1)[0]["detail"]
