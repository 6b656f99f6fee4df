"""The simulated year calls the rules without a database. A real site must agree with it at every step."""

from datetime import timedelta

from tests.support.year import START, Fault, Staff, TwinSite, simulator_for

STEP = Fault(START + timedelta(days=2, hours=8.75), 0.05)  # on Wednesday, between the control and the batch


def test_a_real_site_agrees_on_a_step_that_the_control_finds(bare_site, qcal, calibration):
    twin = TwinSite(bare_site, qcal, calibration, simulator_for(2), waived=False)
    Staff(twin, [STEP]).work(weeks=1)
    assert [run.outcome for run in twin.runs].count("failed") == len(twin.maintenance) == 1
    (low,) = [batch for batch in twin.batches if batch.percent < 94 and batch.has_passed]
    assert low.verdict == "CONFIRM" and not low.passed_next_control


def test_a_real_site_agrees_on_a_step_that_only_aas_finds(bare_site, qcal, calibration):
    twin = TwinSite(bare_site, qcal, calibration, simulator_for(2), waived=True)
    Staff(twin, [STEP]).work(weeks=3)
    assert len(twin.suspensions) == 1 and twin.in_force
    low = [batch for batch in twin.batches if batch.percent < 94 and batch.has_passed]
    assert low and all(batch.passed_next_control and batch.verdict == "CONFIRM" for batch in low)
