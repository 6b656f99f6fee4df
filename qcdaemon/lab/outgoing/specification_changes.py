"""How a product's settings changed, from the stored versions of the site's settings."""

from collections.abc import Iterator, Sequence

from qcdaemon.records.yearly_review import Difference, Period, SettingsVersion, SpecificationChange


def changes_of(versions: Sequence[SettingsVersion], product: str) -> Iterator[SpecificationChange]:
    """Give every version, oldest first."""
    before: dict[str, object] = {}
    for version in versions:
        after = version.products.get(product, {})
        differences = tuple(
            Difference(setting, _text(before.get(setting)), _text(after.get(setting)))
            for setting in before | after
            if before.get(setting) != after.get(setting)
        )
        if differences:
            yield SpecificationChange(
                version.at, version.by, version.reason, differences, is_added=not before, is_removed=not after
            )
        before = after


def calibration_names(versions: Sequence[SettingsVersion], product: str, period: Period) -> set[str]:
    """Those that the product's settings gave at any time in the period."""
    at_start = [version for version in versions if version.at < period.start][-1:]
    in_force = at_start + [version for version in versions if version.at in period]
    return {str(version.products[product]["calibration"]) for version in in_force if product in version.products}


def _text(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, list):
        return " to ".join(map(str, value))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
