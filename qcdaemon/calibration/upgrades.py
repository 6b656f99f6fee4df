"""Loading older .qcal formats: each step turns the contents of format n into those of n + 1, in memory only.

To change what a file holds, raise FORMAT and add a step. A step works on plain JSON and arrays, never on the
dataclasses, which change. It must not change a prediction.
"""

from collections.abc import Callable
from typing import Any

from qcdaemon.records.errors import Refusal

FORMAT = 2

Document = dict[str, Any]  # calibration.json, in which {"array": name} stands for an array
Arrays = dict[str, Any]  # arrays.npz, by name


def read_format(document: Document) -> int:
    """The document's format, if this version can load it."""
    number = document.get("format")
    if type(number) is not int or number < 1:
        raise Refusal("it has no valid format number. Give a .qcal file that qcdaemon built.")
    if number > FORMAT:
        raise Refusal(f"its format is {number}, and this version reads up to {FORMAT}. Upgrade qcdaemon.")
    return number


def upgrade(document: Document, arrays: Arrays) -> None:
    """Change both, in place, to the current format."""
    for number in range(read_format(document), FORMAT):
        STEPS[number](document, arrays)
        document["format"] = number + 1


def _from_1_to_2(document: Document, arrays: Arrays) -> None:
    predictor, library, validation = (document["calibration"][part] for part in ("predictor", "library", "validation"))
    for pipeline in predictor["pipelines"]:
        preprocessor = pipeline["preprocessor"]
        preprocessor["mean_spectrum"] = preprocessor.pop("reference")
    predictor["guards"] |= {"type": "Format1Guards", "pipeline": predictor["pipelines"][0]}
    predictor["acquisition"]["scans"] = None
    library["acquisition"]["scans"] = None
    for standard in (*library["standards"], *(estimate["standard"] for estimate in validation["estimates"])):
        standard["moved"] = False
    validation |= {"new_samples": [], "moved": "", "gain_unknown": False, "guard_trials": None, "advice": ""}


# By the format that each step starts from.
STEPS: dict[int, Callable[[Document, Arrays], None]] = {
    1: _from_1_to_2,
}
