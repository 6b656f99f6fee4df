import pytest

from qcdaemon.formats.names import read_name
from qcdaemon.records.batches import SampleName


@pytest.mark.parametrize(
    ("sample_id", "name"),
    [
        ("DROPS_B_24_7_02", SampleName("DROPS", "B_24_7", 2)),
        (" drops _ b1 _1", SampleName("drops", "b1", 1)),
        ("DROPS_B1", None),
        ("DROPS_B1_a", None),
        ("DROPS_ _1", None),
    ],
)
def test_only_the_batch_may_hold_underscores(sample_id, name):
    assert read_name(sample_id, "{product}_{batch}_{sample}") == name
