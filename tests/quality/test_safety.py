from qcdaemon.demo.simulator import Simulator
from qcdaemon.records.batches import Verdict
from tests.support import safety


def test_no_faulty_batch_passes_and_good_ones_do(calibration):
    simulator = Simulator(77)
    assert safety.verdicts(calibration, simulator, safety.faulty, 1000)[Verdict.PASS] == 0
    assert safety.verdicts(calibration, simulator, safety.good, 300)[Verdict.PASS] >= 297
