from qcdaemon.lab.outgoing.faults import announce_faults


def test_one_alert_for_mail_that_keeps_failing_and_none_for_a_blip(site):
    for seconds, found in ((0, 1), (30, 0), (10, 1), (61, 1), (600, 1), (1, 0), (600, 0)):
        site.wait(seconds=seconds)
        announce_faults(site.lab, {"mail": "It is down."} if found else {}, site.now)
    site.work()
    assert site.subjects == ["FAULT: mail", "RECOVERED: mail"]
