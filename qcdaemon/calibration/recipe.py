"""Recipes: TOML files that name a calibration's parts, and the options that cross-validation chooses among."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator, Field

from qcdaemon.formats.settings import Section, read_settings
from qcdaemon.records.errors import Refusal

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1),
]


class Choices(Section):
    """One pipeline. Where a key lists several values, or is left out, cross-validation chooses."""

    regions: tuple[tuple[float, float], ...] = ()
    preprocessing: tuple[Literal["snv"], ...] = ("snv",)
    model: Literal["pls-lssvm", "pls"] = "pls-lssvm"
    scale: OneOrMore[Literal["drop", "input", "restore"]] = ("drop", "input", "restore")
    response: OneOrMore[Literal["linear", "log"]] = ("linear", "log")
    components: OneOrMore[Annotated[int, Field(ge=1, le=50)]] = tuple(range(1, 13))
    sigma: OneOrMore[Annotated[float, Field(ge=1e-3, le=1e4)]] = (2, 4, 8, 16, 32, 64)
    gamma: OneOrMore[Annotated[float, Field(ge=1e-6, le=1e10)]] = (1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8)


class Recipe(Section):
    name: str
    pipeline: tuple[Choices, ...] = Field(min_length=1, max_length=10)


def load_recipe(name_or_path: str) -> Recipe:
    shipped = {
        entry.name.removesuffix(".toml"): Path(str(entry))
        for entry in files("qcdaemon.calibrations").iterdir()
        if entry.name.endswith(".toml")
    }
    path = shipped.get(name_or_path, Path(name_or_path))
    if not path.is_file():
        raise Refusal(f"{name_or_path}: no such recipe. Give a TOML file, or one of {', '.join(sorted(shipped))}.")
    return read_settings(path, Recipe, name=path.stem)
