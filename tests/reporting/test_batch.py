import hashlib
import re

from qcdaemon.lab.outgoing.publishing import write_index


def test_a_report_answers_at_the_top_stands_alone_and_prints_on_a4(site, page):
    site.measure("DROPS_B0_1")
    site.measure("DROPS_B1_1", percent=90)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(site.report("B1").as_uri())
    banner = page.locator(".banner")
    assert all(words in banner.inner_text() for words in ("OOS", site.batch("B1").result, "±", "Hold the batch"))
    assert banner.bounding_box()["y"] + banner.bounding_box()["height"] <= 200
    assert hashlib.sha256((site.inbox / "DROPS_B1_1.2").read_bytes()).hexdigest() in page.inner_text("main")
    assert page.locator("svg").count() == 3 and len(requests) == 1
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_index_filters_and_links_to_reports(site, page):
    for batch, percent in (("B1", 100), ("B2", 90), ("C3", 90)):
        site.measure(f"DROPS_{batch}_1", percent)
    write_index(site.lab)
    page.goto((site.folder / "reports" / "index.html").as_uri())
    page.get_by_label("Verdict").select_option("OOS")
    page.get_by_role("searchbox").fill("drops b")
    page.locator("tbody tr:visible a").click()  # exactly one is left
    assert page.title() == "OOS: DROPS B2"
