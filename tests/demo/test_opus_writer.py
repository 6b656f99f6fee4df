import brukeropusreader
import numpy as np
import pytest
from brukeropus import read_opus as whole_file_reader

from qcdaemon.demo.opus_writer import write_opus
from qcdaemon.demo.simulator import Simulator


@pytest.fixture
def spectrum():
    simulator = Simulator(1)
    return simulator.measure("DROPS_B1_1", simulator.lot("DROPS"))[0]


def test_other_readers_read_the_simulators_files(spectrum, tmp_path):
    path = tmp_path / spectrum.source
    path.write_bytes(write_opus(spectrum))
    assert np.array_equal(brukeropusreader.read_file(str(path))["AB"], spectrum.y)
    assert np.array_equal(whole_file_reader(str(path)).a.y, spectrum.y)
