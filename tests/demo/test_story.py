from tests.support.site import command, records


def test_the_demo(tmp_path):
    verdicts = {
        line["simulated_as"]: line["verdict"] for line in records("demo", tmp_path / "demo") if "verdict" in line
    }
    assert verdicts["good, at 100.4%"] == "PASS" and verdicts["low in iron, at 89%"] == "OOS"
    assert verdicts["borderline, at 94.6%"] == "CONFIRM" and verdicts["watered to 60%"] in ("OOS", "INVALID")
    assert verdicts["good, but on a dirty crystal"] == "INVALID" and verdicts["good, but misnamed"] == "held"
    left = ("B24011.pdf", "yearly-review.html", "validation/report.html", "lims/*B24015*.json")
    assert all(list((tmp_path / "demo").glob(pattern)) for pattern in left)
    assert "not empty" in command("demo", tmp_path, code=1).stderr
    site = ("--config", tmp_path / "demo" / "qcdaemon.toml")
    checks = [event["what"][:9] for event in records("calibrations", *site)[0]["events"] if "Check" in event["what"]]
    assert checks == ["Check OK ", "Check FAI"] and verdicts["good, but after the failed check"] == "CONFIRM"
