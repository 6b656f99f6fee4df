import pytest

from tests.support.fuzzing import fuzz, readers


@pytest.mark.parametrize(
    "name", ["opus", "spectra", "jcamp", "workbook", "standards", "aas", "qcal", "settings", "recipe"]
)
def test_a_mutated_file_is_read_or_clearly_refused(name, tmp_path):
    count = 20 if name == "workbook" else 300  # each workbook starts a process
    read, refused = fuzz(name, *readers(tmp_path)[name], range(count))
    assert read and refused
