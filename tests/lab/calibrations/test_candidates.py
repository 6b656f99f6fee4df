def test_a_candidate_is_compared_activated_by_a_person_and_the_old_one_can_return(site, calibration, tmp_path):
    out = tmp_path / "next.qcal"
    assert "no new pairs" in site.command("candidate", "--name", "iron", "--out", out, code=1).stderr
    site.simulator.gain = 1.012
    site.pairs("A", 8)
    before = site.lines()
    (built,) = site.records("candidate", "--name", "iron", "--out", out)
    assert built["new_pairs"] == 8 and built["candidate_percent"] < built["active_percent"]
    assert len(site.records("calibrations")) == 1
    site.command("activate", out, "--name", "iron", "--waive", "control", "--reason", "better")
    site.measure("DROPS_B1_1")
    assert built["digest"] in site.report("B1").read_text("utf-8") and site.lines()[:8] == before
    site.command("activate", calibration.digest[:12], "--name", "iron", "--waive", "control", "--reason", "back")
    assert [found["state"][:7] for found in site.records("calibrations")] == ["active ", "retired"]
