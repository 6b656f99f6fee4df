import pytest

from qcdaemon.formats.settings import Section, read_settings
from qcdaemon.records.errors import Refusal


class Numbers(Section):
    values: list[float]


@pytest.mark.parametrize("part", ["a.", '"a.\\"" . ', "'a'."])
def test_a_key_of_many_parts_is_refused_before_it_is_parsed(tmp_path, part):
    (path := tmp_path / "a.toml").write_text(f"\n{part * 100}a = 1")
    with pytest.raises(Refusal, match="line 2 has a name with over 16 dots"):
        read_settings(path, Numbers)


def test_other_dots_are_not_counted(tmp_path):
    (path := tmp_path / "a.toml").write_text(f"# {'.' * 80}\nvalues = {[0.5] * 100}")
    assert len(read_settings(path, Numbers).values) == 100
