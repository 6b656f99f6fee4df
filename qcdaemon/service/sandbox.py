"""What the installed systemd unit hides from the service, or makes read-only. Commands run outside that sandbox.

The rules are those of systemd.exec(5). Units and their drop-ins are found and merged as in systemd.unit(5).
"""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from qcdaemon.config import Settings

UNIT = "qcdaemon.service"
UNIT_FOLDERS = [Path(top, "systemd/system") for top in ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")]
_YES = ("1", "yes", "y", "true", "t", "on")
_HOMES = ("/home", "/root", "/run/user")
_SYSTEM = ("/usr", "/boot", "/efi")
_MADE_BELOW = {
    "StateDirectory": "/var/lib",
    "CacheDirectory": "/var/cache",
    "LogsDirectory": "/var/log",
    "RuntimeDirectory": "/run",
}

Unit = defaultdict[str, list[str]]  # the words of each key under [Service]


def sandbox_faults(config: Path, settings: Settings) -> dict[str, str]:
    """Each folder or file that the service cannot use, with the remedy. Empty unless the unit serves this file."""
    try:
        unit = _read_unit()
    except (OSError, ValueError) as error:
        return {"sandbox": f"{UNIT} cannot be read ({error}). Make it and its drop-ins valid, and readable by all."}
    if not _serves(unit, config):
        return {}
    written = [*settings.own_folders, *([settings.lims.folder] if settings.lims else [])]
    faults = {}
    for path in _paths_in(settings.model_dump()):
        kind = "folder" if path in written or path in settings.watched_folders else "file"
        if fault := _fault(unit, path.absolute(), path in written):
            faults[f"{kind} {path}"] = fault
    return faults


def _fault(unit: Unit, named: Path, is_written: bool) -> str:
    path = _real(named)
    bind = _line("BindPaths" if is_written else "BindReadOnlyPaths", path)
    if _depth(path, _listed(unit, "InaccessiblePaths")):
        return "The service's sandbox hides it. Move it, or take it out of the unit's InaccessiblePaths."
    if _is_in_closed_home(unit, path):
        return _remedy("hides it (ProtectHome)", path, "ProtectHome=tmpfs", bind)
    if key := _covered_by(unit, path):
        return _remedy(f"hides it ({key})", path, bind)
    if _is_in_closed_home(unit, named) or _covered_by(unit, named):
        return f"The service's sandbox hides the link that leads to it. Write {path} in the settings."
    if is_written and _is_read_only(unit, path):
        if path in _listed(unit, "ReadOnlyPaths") + _bound(unit, "BindReadOnlyPaths"):
            return "The unit lists it as read-only. Take it out of ReadOnlyPaths and BindReadOnlyPaths."
        return _remedy("makes it read-only", path, _line("ReadWritePaths", path))
    return ""


def _is_in_closed_home(unit: Unit, path: Path) -> bool:
    """Under ProtectHome=yes, no other key can open a folder again."""
    return _value(unit, "ProtectHome") in _YES and _depth(path, map(_real, _HOMES)) > 0


def _covered_by(unit: Unit, path: Path) -> str:
    """The key that mounts an empty folder over this path, unless a bind mount brings it back."""
    covers = {"TemporaryFileSystem": [_real(word.partition(":")[0]) for word in unit["TemporaryFileSystem"]]}
    if _value(unit, "PrivateTmp") in (*_YES, "disconnected"):
        covers["PrivateTmp"] = [_real("/tmp"), _real("/var/tmp")]
    if _value(unit, "ProtectHome") == "tmpfs":
        covers["ProtectHome"] = [_real(home) for home in _HOMES]
    shown = _depth(path, _bound(unit, "BindPaths") + _bound(unit, "BindReadOnlyPaths") + _made(unit))
    return next((key for key, folders in covers.items() if _depth(path, folders) > shown), "")


def _is_read_only(unit: Unit, path: Path) -> bool:
    """The nearest folder decides. Of two rules for one folder, the stricter does."""
    system = _value(unit, "ProtectSystem")
    protected: list[str] = []
    if system == "strict":
        protected += ["/"]
    elif system == "full":
        protected += [*_SYSTEM, "/etc"]
    elif system in _YES:
        protected += _SYSTEM
    if _value(unit, "ProtectHome") == "read-only":
        protected += _HOMES
    writable = _depth(path, [*_listed(unit, "ReadWritePaths"), *_bound(unit, "BindPaths"), *_made(unit), Path("/dev")])
    read_only = _depth(
        path, [*_listed(unit, "ReadOnlyPaths"), *_bound(unit, "BindReadOnlyPaths"), *map(_real, protected)]
    )
    return read_only > 0 and read_only >= writable


def _remedy(effect: str, path: Path, *lines: str) -> str:
    first = "Run" if os.path.lexists(path) else "Create it, run"
    added = " and ".join(f"`{line}`" for line in lines)
    return (
        f"The service's sandbox {effect}. {first} `sudo systemctl edit qcdaemon`, add {added} under `[Service]`, "
        "and run `sudo systemctl restart qcdaemon`."
    )


def _line(key: str, path: Path) -> str:
    """With the dash, the service still starts when the folder is missing, and so can report that."""
    word = f"-{path}".replace("%", "%%")
    return f'{key}="{word}"' if re.search(r"[\s':]", word) else f"{key}={word}"


def _depth(path: Path, folders: Iterable[Path]) -> int:
    """How deep the nearest of these folders is that holds the path; 0 if none does."""
    return max((len(folder.parts) for folder in folders if path.is_relative_to(folder)), default=0)


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def _value(unit: Unit, key: str) -> str:
    return unit[key][-1].lower() if unit[key] else ""


def _listed(unit: Unit, key: str) -> list[Path]:
    return [_real(word.lstrip("-+")) for word in unit[key]]


def _bound(unit: Unit, key: str) -> list[Path]:
    """Where each SOURCE or SOURCE:TARGET[:OPTION] appears."""
    return [_real(word.lstrip("-").split(":")[:2][-1]) for word in unit[key]]


def _made(unit: Unit) -> list[Path]:
    return [_real(f"{top}/{word.partition(':')[0]}") for key, top in _MADE_BELOW.items() for word in unit[key]]


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict):
        yield from _paths_in(tuple(value.values()))
    elif isinstance(value, tuple):
        for item in value:
            yield from _paths_in(item)


def _serves(unit: Unit, config: Path) -> bool:
    """As the command finds its settings: by --config, else QCDAEMON_CONFIG, else in its working folder."""
    if not unit["ExecStart"]:
        return False
    command = "\n".join(unit["ExecStart"])
    variables = dict(word.split("=", 1) for word in unit["Environment"] if "=" in word)
    if given := re.search(r"^--config[=\n](.+)", command, re.MULTILINE):
        name = given[1]
    else:
        name = variables.get("QCDAEMON_CONFIG", "qcdaemon.toml")
    return _real(Path("/", *_listed(unit, "WorkingDirectory"), name)) == _real(config)


def _unit_files() -> list[Path]:
    """The unit, then its drop-ins in the order of their names. Of two files with one name, the first found counts."""
    units = [folder / UNIT for folder in UNIT_FOLDERS if (folder / UNIT).exists()]
    if not units:
        return []
    drop_ins: dict[str, Path] = {}
    for name in (f"{UNIT}.d", "service.d"):
        for folder in UNIT_FOLDERS:
            for path in (folder / name).glob("[!.]*.conf"):
                drop_ins.setdefault(path.name, path)
    return [units[0], *(drop_ins[name] for name in sorted(drop_ins))]


def _read_unit() -> Unit:
    """An empty value clears what came before it."""
    unit: Unit = defaultdict(list)
    for path in _unit_files():
        for key, value in _service_lines(path.read_text(encoding="utf-8", errors="replace")):
            if value:
                unit[key] += shlex.split(value.replace("%%", "%"))
            elif key in ("BindPaths", "BindReadOnlyPaths"):
                unit["BindPaths"].clear()
                unit["BindReadOnlyPaths"].clear()
            else:
                unit[key].clear()
    return unit


def _service_lines(text: str) -> Iterator[tuple[str, str]]:
    lines = [line.strip() for line in text.splitlines() if not line.lstrip().startswith(("#", ";"))]
    section = ""
    for line in "\n".join(lines).replace("\\\n", " ").splitlines():
        if line.startswith("["):
            section = line
        elif section == "[Service]" and "=" in line:
            key, _, value = line.partition("=")
            yield key.strip(), value.strip()
