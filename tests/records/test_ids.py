import pytest

from qcdaemon.records.ids import are_similar, contains_id, plain_id


@pytest.mark.parametrize("typed", ["b24017", " B24017 ", "B24\u200b017", "B24017\u00ad", "B\uff12\uff14017"])
def test_a_plain_id_has_no_case_or_invisible_characters(typed):
    assert plain_id(typed) == "B24017"


@pytest.mark.parametrize(
    ("other", "expected"),
    [("B24017R", True), ("b24017_retest", True), ("B24017_", True), ("B24018", False), ("B240171", False), ("", False)],
)
def test_ids_are_similar_if_one_is_the_other_followed_by_a_non_digit(other, expected):
    assert are_similar("B24017", other) is are_similar(other, "B24017") is expected


@pytest.mark.parametrize(
    ("text", "batch", "expected"),
    [
        ("TEST_B100_1", "B100", True),
        ("TESTB100R", "B100", True),
        ("B1001", "B100", False),
        ("TUB1", "B1", False),
        ("DROPS_B1_2", "B1", True),
        ("124017", "24017", False),
        ("LOT24017", "24017", True),
        ("TRIALS", "TRIAL", False),
        ("ANYTHING", "", False),
    ],
)
def test_a_name_contains_an_id_only_where_it_is_not_part_of_another(text, batch, expected):
    assert contains_id(text, batch) is expected
