from qcdaemon.lab.outgoing.weekly_digest import weekly_digest


def test_the_digest(site):
    site.measure("DROPS_OLD_1", percent=90)
    site.wait(days=8)
    site.pairs("B", 2, percent=100)
    site.measure("nameless")
    site.check()
    notice = weekly_digest(site.lab, site.now)
    assert notice.summary == "2 PASS." and notice.tone == "caution"
    open_items, trends, states, _ = (listing.rows for listing in notice.listings)
    assert open_items[0] == ("OOS", "DROPS OLD") and open_items[1][0] == "Held files"
    assert trends[0][1:4] == ("–", "–", f"{site.batch('OLD').result} (1)") and "INSUFFICIENT" in states[0][2]
