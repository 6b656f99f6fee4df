import pytest

from tests.support.fuzzing import fuzz, readers


@pytest.mark.parametrize("name", ["opus", "spectra", "standards", "aas", "qcal", "settings", "recipe"])
def test_a_mutated_file_is_read_or_clearly_refused(name, tmp_path):
    read, refused = fuzz(name, *readers(tmp_path)[name], range(300))
    assert read and refused
