import random

import numpy as np
import pytest

from qcdaemon.calibration.qcal import unlock
from qcdaemon.records.errors import Refusal


def test_any_changed_byte_is_refused(qcal):
    rng = random.Random(0)
    for position in (5, len(qcal) - 1, len(qcal) - 65, len(qcal) - 70, *rng.sample(range(len(qcal)), 30)):
        with pytest.raises(Refusal):
            unlock(qcal[:position] + bytes([qcal[position] ^ 1]) + qcal[position + 1 :])
    with pytest.raises(Refusal):
        unlock(qcal + b"\n")


def test_known_answers_catch_a_library_that_computes_differently(qcal, monkeypatch):
    exp = np.exp
    monkeypatch.setattr(np, "exp", lambda x: exp(1.001 * x))
    with pytest.raises(Refusal, match="known answers"):
        unlock(qcal)
