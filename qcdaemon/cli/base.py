"""What all commands share: errors without tracebacks, the usual options, and output as text or JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcdaemon.records import VERSION
from qcdaemon.records.errors import Refusal
from qcdaemon.records.words import printable

if TYPE_CHECKING:
    from qcdaemon.lab.site import Lab

PATH = click.Path(path_type=Path)
_COLOURS = {"PASS": "green", "OK": "green", "CONFIRM": "yellow", "WARNING": "yellow", "OOS": "red", "FAILED": "red"}
_COLOURS |= {"INVALID": "magenta"}

config_option = click.option(
    "--config",
    type=PATH,
    default="qcdaemon.toml",
    envvar="QCDAEMON_CONFIG",
    metavar="FILE",
    help="The site's settings [default: $QCDAEMON_CONFIG, else ./qcdaemon.toml].",
)
verdict_option = click.option(
    "--verdict",
    type=click.Choice(["PASS", "CONFIRM", "INCOMPLETE", "INVALID", "OOS", "WITHDRAWN"], case_sensitive=False),
)
ever_oos_option = click.option("--ever-oos", is_flag=True, help="Only tests that were OOS at any time.")
awaits_review_option = click.option(
    "--awaits-review", is_flag=True, help="Only reported tests whose present verdict and result nobody has reviewed."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line, and nothing else.")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if os.environ.get("QCDAEMON_DEBUG"):
                raise
            raise click.ClickException(explain(error)) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="qcdaemon")
def cli() -> None:
    """Iron assay by ATR-FTIR: from OPUS file to the manager's mail. Try `qcdaemon demo` first."""


def explain(error: Exception) -> str:
    import sqlite3

    if isinstance(error, Refusal):
        return f"{error} {error.hint}".rstrip()
    if isinstance(error, OverflowError | UnicodeEncodeError):
        return f"an argument is too large a number, or is not valid text ({error}). Type it again."
    if isinstance(error, MemoryError):
        return "there is not enough memory for this. Use fewer or smaller files, or a computer with more memory."
    if isinstance(error, OSError):
        return f"{error.filename or 'a file'}: {error.strerror or error}. Check the path, its permissions and the disk."
    if isinstance(error, sqlite3.Error):
        return f"the site's database: {error}. Check the data folder's permissions and free space, or restore a backup."
    return f"unexpected {error!r}. Set QCDAEMON_DEBUG=1 to see where, and report it."


def open_lab(config: Path) -> Lab:
    from qcdaemon.lab.site import Lab

    return click.get_current_context().with_resource(Lab.open(config))


def deliver(lab: Lab) -> None:
    """Write and mail what a command has queued, unless a running service is there to do it."""
    from qcdaemon.service.delivery import deliver_unless_served

    deliver_unless_served(lab)


def report_done(message: str, as_json: bool) -> None:
    print(json.dumps({"done": message}) if as_json else printable(message))


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps(record, default=str, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are printed as text: a file's name cannot carry terminal codes."""
    cells = [["–" if cell is None else printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            (click.style(c, _COLOURS[c]) if c in _COLOURS else c) + " " * (w - len(c))
            for c, w in zip(row, widths, strict=True)
        )
        for row in cells
    ]
    click.echo("\n".join([click.style(lines[0].rstrip(), bold=True), *map(str.rstrip, lines[1:])]))


@contextmanager
def progress_bar(stages: int) -> Iterator[Callable[[str], None]]:
    """Yields a function to call as each stage begins. The bar is on standard error, and only in a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading", total=stages + 1)
        yield lambda stage: bar.update(task, description=stage, advance=1)
