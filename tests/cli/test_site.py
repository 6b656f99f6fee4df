import pytest

from tests.support.site import command, records


@pytest.mark.parametrize("command_name", ["batches", "status"])
def test_lists_print_as_text(site, command_name):
    site.measure("DROPS_B1_1")
    site.measure("DROPS_B1")
    assert "B1" in site.command(command_name).stdout


def test_init_gives_a_site_that_says_what_it_lacks_and_is_never_overwritten(tmp_path, monkeypatch):
    command("init", tmp_path)
    monkeypatch.chdir(tmp_path)
    assert "no active calibration" in records("run", "--once")[0]["problems"][0]
    assert "exists already" in command("init", tmp_path, code=1).stderr
