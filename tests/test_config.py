import pytest

from qcdaemon.config import load_settings, read_schedule
from qcdaemon.records.errors import Refusal


def test_another_address_needs_tls_or_a_proxy(bare_site):
    with pytest.raises(Refusal, match="need TLS"):
        bare_site.edit("", '[console]\nlisten = "0.0.0.0:8470"\n')


def test_every_error_is_given_at_once_with_its_key(bare_site):
    text = (
        bare_site.config.read_text("utf-8").replace("dilution = 2 ", "dilusion = 2 ").replace("Europe/Berlin", "Berlin")
    )
    bare_site.config.write_text(text.replace("background_hours = 8", "background_hours = nan"), "utf-8")
    message = bare_site.command("status", code=1).stderr
    for key in ("site.timezone", "instrument[1].background_hours", "product[1].dilution", "product[1].dilusion"):
        assert key in message


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('reports = "reports"', 'reports = "inbox/reports"', "only ever read"),
        ('"94.0 %", "106.0 %"', '"106.0 %", "94.0 %"', "lower limit first"),
        ('"94.0 %", "106.0 %"', '"94.0", "106.0"', "a number and a unit"),
        ('code = "SYRUP"', 'code = "drops"', "defined twice"),
        ("{product}_{batch}_{sample}", "{batch}", "either {product}"),
        ("{product}_{batch}_{sample}", "{product}_{lot}", "{batch} once"),
        ('folder = "inbox"', r'folder = "C:\OPUS"', "single quotes"),
    ],
)
def test_a_wrong_setting_is_named(bare_site, old, new, words):
    bare_site.config.write_text(bare_site.config.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(Refusal) as refusal:
        load_settings(bare_site.config)
    assert words in str(refusal.value)


def test_a_word_that_only_starts_like_a_day_is_no_schedule():
    assert read_schedule("Mondays, tues,Wednesday 06:00") == ("mon,tue,wed", 6, 0)
    with pytest.raises(Refusal, match="write a schedule as"):
        read_schedule("monthly 06:00")
