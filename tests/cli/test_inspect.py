from tests.support.site import records


def test_inspect_names_each_bad_file_and_goes_on(tmp_path):
    (tmp_path / "empty.0").touch()
    (tmp_path / "good.dpt").write_text("1,1\n2,2\n3,4")
    found = records("inspect", *(tmp_path / name for name in ("empty.0", "absent.0", "good.dpt")), code=1)
    assert "empty" in found[0]["error"] and "absent.0" in found[1]["error"] and found[2]["y"] == [1, 2, 4]
