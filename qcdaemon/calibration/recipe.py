"""Recipes: TOML files that name a calibration's parts, and the options that cross-validation chooses among."""

import json
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from qcdaemon.calibration.pipeline import Method
from qcdaemon.chemometrics.models import MODELS
from qcdaemon.chemometrics.preprocessing import STEPS, is_step
from qcdaemon.chemometrics.selection import SELECTORS
from qcdaemon.formats.settings import Section, read_settings
from qcdaemon.records.errors import Refusal

MOST_PIPELINES = 10
SCALES = ("drop", "input", "restore")
RESPONSES = ("linear", "log")

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...],
    BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value]),
    Field(min_length=1, max_length=50),
]


def _one_of(names: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise Refusal(f'"{name}" is not one of {", ".join(names)}.')
        return name

    return AfterValidator(check)


class Choices(Section):
    """One pipeline. From `scale` on, a key may list several values or be left out; cross-validation then chooses."""

    regions: tuple[tuple[float, float], ...] = ()
    preprocessing: tuple[str, ...] = Field(default=("snv",), max_length=6)
    selection: Annotated[str, _one_of(SELECTORS)] | None = None
    model: Annotated[str, _one_of(MODELS)] = "pls-lssvm"
    scale: OneOrMore[Annotated[str, _one_of(SCALES)]] = SCALES
    response: OneOrMore[Annotated[str, _one_of(RESPONSES)]] = RESPONSES
    components: OneOrMore[Annotated[int, Field(ge=1, le=50)]] = tuple(range(1, 13))
    sigma: OneOrMore[Annotated[float, Field(ge=1e-3, le=1e4)]] = (2, 4, 8, 16, 32, 64)
    gamma: OneOrMore[Annotated[float, Field(ge=1e-6, le=1e10)]] = (1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8)
    taper: OneOrMore[Annotated[float, Field(ge=0, le=3)]] = (0,)

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if wrong := [step for step in self.preprocessing if not is_step(step)]:
            raise Refusal(f'"{wrong[0]}" is not a preprocessing step. Use {STEPS}.')
        if self.preprocessing.count("msc") > 1:
            raise Refusal("msc can be used only once.")
        if self.model == "mlr" and self.selection in (None, "intervals", "genetic"):
            raise Refusal('mlr needs a `selection` that ranks single points, such as "forward".')
        return self

    @classmethod
    def of(cls, method: Method) -> "Choices":
        """With nothing left to choose."""
        settings = {key: getattr(method, key) for key in ("regions", "model", "scale", "response", "components")}
        if MODELS[method.model].has_kernel:
            settings |= {"sigma": method.sigma, "gamma": method.gamma, "taper": method.taper}
        return cls(preprocessing=method.steps, selection=method.selector, **settings)


class Recipe(Section):
    """The average of its pipelines, or a search for them."""

    name: str
    constituents: tuple[str, ...] = ()  # further columns of the reference table
    search: bool = False
    regions: tuple[tuple[float, float], ...] = Field(default=(), max_length=1)  # limits the search
    pipeline: tuple[Choices, ...] = Field(default=(), max_length=MOST_PIPELINES)

    @model_validator(mode="after")
    def _says_what_to_do(self) -> Self:
        if self.search == bool(self.pipeline) or (self.regions and not self.search):
            raise Refusal("give either `search = true`, or one or more [[pipeline]] sections with their own regions.")
        if any(choices.model == "pls2" for choices in self.pipeline) and not self.constituents:
            raise Refusal("pls2 needs `constituents`: the names of further columns of the reference table.")
        return self

    def as_toml(self) -> str:
        """Of a recipe with nothing left to choose."""
        lines = []
        for choices in self.pipeline:
            unused = set() if MODELS[choices.model].has_kernel else {"sigma", "gamma", "taper"}
            settings = choices.model_dump(exclude=unused, exclude_none=True)
            lines += ["", "[[pipeline]]"]
            for key, value in settings.items():
                lists_options = key not in ("regions", "preprocessing") and not isinstance(value, str)
                lines.append(f"{key} = {json.dumps(value[0] if lists_options else value)}")
        return "\n".join(lines) + "\n"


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
