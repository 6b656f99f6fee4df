"""Making a new site."""

from datetime import date
from pathlib import Path

from tzlocal import get_localzone_name

from qcdaemon.config import load_settings
from qcdaemon.records.errors import Refusal
from qcdaemon.reporting.rendering import render


def create_site(folder: Path, since: date, simulated: bool = False) -> Path:
    """Write a commented settings file, and make its folders. Returns the file."""
    path = folder / "qcdaemon.toml"
    if path.exists():
        raise Refusal(f"{path}: exists already, and was left as it is. Edit it, or give another folder.")
    context = {"since": since, "simulated": simulated, "quiet_seconds": 0.5 if simulated else 3}
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(
        render("qcdaemon.toml.j2", timezone=get_localzone_name() or "UTC", **context) + "\n", encoding="utf-8"
    )
    settings = load_settings(path)
    for own in (*settings.watched_folders, settings.site.reports):
        own.mkdir(exist_ok=True)
    settings.site.data.mkdir(mode=0o750, exist_ok=True)
    return path
