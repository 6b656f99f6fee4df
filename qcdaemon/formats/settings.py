"""TOML files checked against a model, with every error at once and its key path."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from qcdaemon.formats.files import read_bytes
from qcdaemon.records.errors import Refusal

MAX_BYTES = 2**20
MAX_KEY_DOTS = 16  # the memory that tomllib needs grows with the square of this
_LONG_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{MAX_KEY_DOTS + 1}}}""")
_PLAIN_WORDS = {"extra_forbidden": "no such setting; check its spelling and its section", "missing": "this is required"}


class Section(BaseModel):
    """By default pydantic accepts misspelt keys and NaN."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


S = TypeVar("S", bound=Section)


def read_settings(path: Path, model: type[S], **defaults: object) -> S:
    try:
        text = read_bytes(path, MAX_BYTES).decode("utf-8-sig")
        if found := _LONG_KEY.search(text):
            line = text.count("\n", 0, found.start()) + 1
            raise Refusal(f"{path}: line {line} has a name with over {MAX_KEY_DOTS} dots. No setting has so many.")
        return model.model_validate(defaults | tomllib.loads(text), context=path.resolve().parent)
    except UnicodeDecodeError:
        raise Refusal(f"{path}: this is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refusal(f"{path}: this is not valid TOML: {error}. Put Windows paths in 'single quotes'.") from None
    except ValidationError as error:
        lines = [
            f"  {_key_path(problem['loc'])}: "
            + _PLAIN_WORDS.get(problem["type"], problem["msg"].removeprefix("Value error, "))
            for problem in error.errors()
            if not (problem["type"] == "too_short" and problem["input"])  # only because its items were refused
        ]
        raise Refusal("\n".join([f"{path}: fix these settings:", *lines])) from None


def _key_path(location: tuple[int | str, ...]) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)[1:] or "settings"
