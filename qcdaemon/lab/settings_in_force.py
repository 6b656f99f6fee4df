"""Which settings are in force. With accounts, those that decide a verdict or what is taken in wait for QA."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from qcdaemon.config import Settings
from qcdaemon.records.errors import Refusal
from qcdaemon.store import accounts, audit
from qcdaemon.store.database import Database

# These apply at once. Every other setting waits, and so will any that is added later.
_FREE_SECTIONS = ("email", "console", "backup", "lims")
_FREE_KEYS = {"site": ("name", "data", "reports"), "checks": ("digest",)}


@dataclass(frozen=True)
class Change:
    key: str  # such as product[DROPS].limits
    before: object  # None if it was not set
    after: object

    @property
    def row(self) -> tuple[str, str]:
        return self.key, f"{_shown(self.before)} → {_shown(self.after)}"


def _shown(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def text_of(settings: Settings) -> str:
    return settings.model_dump_json(exclude_none=True)


def in_force(db: Database, requested: Settings) -> Settings:
    """`requested` is what the file says."""
    if audit.last_settings(db) == text_of(requested) or not accounts.exist(db):
        return requested
    stored = last_stored(db)
    return with_free_changes(stored, requested) if stored else requested


def last_stored(db: Database) -> Settings | None:
    """None if there are none, or if this version no longer allows them."""
    try:
        return Settings.model_validate_json(audit.last_settings(db) or "")
    except ValidationError:
        return None


def with_free_changes(old: Settings, new: Settings) -> Settings:
    """The old settings, with those of the new that need no signature."""
    merged = json.loads(text_of(old))
    wanted = json.loads(text_of(new))
    for section in _FREE_SECTIONS:
        merged.pop(section, None)
        if section in wanted:
            merged[section] = wanted[section]
    for section, keys in _FREE_KEYS.items():
        merged[section] |= {key: wanted[section][key] for key in keys}
    with_old_folders = json.dumps(merged)
    if new.checks.folder:  # but to take it away would stop AAS results
        merged["checks"]["folder"] = wanted["checks"]["folder"]
    for instrument in merged["instrument"]:
        if same := new.instrument_named(instrument["name"]):
            instrument |= {"folder": str(same.folder), "quiet_seconds": same.quiet_seconds}
    for text in (json.dumps(merged), with_old_folders):  # a new folder may be that of an instrument that is to go
        with suppress(ValidationError):
            return Settings.model_validate_json(text)
    raise Refusal("the new folders overlap those of the settings in force. Change one thing at a time.")


def changes(before: str, after: str) -> list[Change]:
    """Between two versions, as `text_of` gives them."""
    old, new = (dict(_flattened(json.loads(text))) for text in (before, after))
    return [Change(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]


def _flattened(value: Any, path: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _flattened(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        names = [item.get("code") or item.get("name") for item in value]
        if path == "checks.layout":  # the first that fits a file is used, and two may share a name
            names = [f"{number} {name}" for number, name in enumerate(names, 1)]
        for name, item in zip(names, value, strict=True):
            yield from _flattened(item, f"{path}[{name}]")
    else:
        yield path, value
