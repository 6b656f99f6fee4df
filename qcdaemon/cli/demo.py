"""The demo command."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcdaemon.cli.base import PATH, cli, json_option, print_json, print_table
from qcdaemon.records.errors import Refusal

if TYPE_CHECKING:
    from qcdaemon.demo.story import Demo


@cli.command()
@click.argument("folder", metavar="[DIR]", type=PATH, default="qcdaemon-demo")
@click.option("--serve", is_flag=True, help="Then open the console, and keep batches arriving.")
@click.option("--port", type=click.IntRange(1, 65535), default=8470, show_default=True, help="The console's.")
@json_option
def demo(folder: Path, serve: bool, port: int, as_json: bool) -> None:
    """Run a whole simulated lab, and leave it in DIR."""
    import logging

    from qcdaemon.demo.story import Demo

    logging.basicConfig(level=logging.ERROR, format="%(message)s")
    story = Demo(folder, lambda line: click.echo(line, err=as_json))
    story.calibrate()
    with story.serving():
        story.measure_batches()
        story.check_and_drift()
        _show(story, as_json)
        password = story.add_accounts() if serve else None
    if password:
        story.change_settings(port, password)
        _serve(story, port, password, as_json)


def _show(story: Demo, as_json: bool) -> None:
    rows, folder = story.verdicts(), story.folder
    if as_json:
        for row in rows:
            print_json(dict(zip(("product", "batch", "simulated_as", "verdict", "result"), row, strict=True)))
        return
    click.echo()
    print_table(("Product", "Batch", "Simulated as", "Verdict", "Result"), rows)
    click.echo(f"""
Reports     {folder / "reports" / "index.html"}
Mails       {folder / "reports" / "mail"}
Checks      {folder / "reports" / "checks"}
Calibration {folder / "calibration" / "iron.html"}
Validation  {folder / "validation" / "report.html"}
Candidate   {folder / "calibration" / "candidate.html"}
Review      {folder / "yearly-review.html"}
LIMS files  {folder / "lims"}
PDF         {folder / "B24011.pdf" if (folder / "B24011.pdf").exists() else "needs qcdaemon[pdf]"}
Console     qcdaemon demo --serve
""")


def _serve(story: Demo, port: int, password: str, as_json: bool) -> None:
    import signal
    from contextlib import suppress

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with story.serving() as service, suppress(KeyboardInterrupt):
        if not service.console_is_up.wait(10):
            raise Refusal(f"the console could not be opened on port {port}. Give another --port.")
        url = f"http://127.0.0.1:{port}/"
        if as_json:
            print_json({"url": url, "users": ["viewer", "analyst", "qa", "admin"], "password": password})
        else:
            click.echo(
                f"\nOpen {url} and sign in as viewer, analyst, qa or admin.\nPassword: {password}\nCtrl+C stops it."
            )
        sys.stdout.flush()
        story.keep_measuring()
