"""The site, calibration and backup that an earlier version wrote. See tests/released/README.md."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "released"
COMMIT = "56551b2"


@dataclass(frozen=True)
class Released:
    site: Path
    qcal: Path
    backup: Path
    expected: dict  # what that version listed


def unpack(folder):
    with tarfile.open(FOLDER / f"{COMMIT}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4
        archive.extractall(folder)
    expected = json.loads((FOLDER / f"{COMMIT}.json").read_text("utf-8"))
    return Released(folder / "site", folder / "iron.qcal", folder / "site.backup", expected)
