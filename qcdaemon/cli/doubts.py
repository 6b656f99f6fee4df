"""The doubt command."""

from __future__ import annotations

from pathlib import Path

import click

from qcdaemon.cli.base import cli, config_option, deliver, json_option, open_lab, print_json, print_table, report_done
from qcdaemon.cli.identity import Identity, identity_options
from qcdaemon.records.words import printable


@cli.group()
def doubt() -> None:
    """List and close doubts: what counts against a batch without being an OOS."""


@doubt.command("list")
@click.option("--all", "closed_too", is_flag=True, help="Also those that are closed.")
@config_option
@json_option
def list_doubts(closed_too: bool, config: Path, as_json: bool) -> None:
    """List the open doubts."""
    from qcdaemon.lab.batches.doubts import subject_of
    from qcdaemon.store import batches, doubts

    lab = open_lab(config)
    found = doubts.every(lab.db, only_open=not closed_too)
    if as_json:
        for doubt in found:
            test = batches.test(lab.db, doubt.test) if doubt.test else None
            print_json(
                {
                    "doubt": doubt.id,
                    "product": test and test.specification.code,
                    "batch": test and test.label,
                    "test": test and batches.test_numbers(lab.db, [test.id])[test.id],
                    "raised": doubt.at.isoformat(),
                    "cause": doubt.ground.cause,
                    "text": doubt.ground.text,
                    "needs_investigation": doubt.ground.needs_investigation,
                    "open": doubt.is_open,
                }
            )
    elif found:
        rows = [(d.id, subject_of(lab, d), "open" if d.is_open else "closed", d.ground.text) for d in found]
        print_table(("Doubt", "Batch", "State", ""), rows)
    else:
        click.echo("No doubt is open.")


@doubt.command()
@click.argument("numbers", metavar="NUMBER...", type=int, nargs=-1, required=True)
@click.option("--investigation", default="", help="Its reference; needed where a doubt comes from a failing result.")
@identity_options
@config_option
@json_option
def close(numbers: tuple[int, ...], investigation: str, identity: Identity, config: Path, as_json: bool) -> None:
    """Close doubts that you have looked into. A batch whose last doubt closes is judged again."""
    from qcdaemon.lab.batches.actions import close_doubts

    lab = open_lab(config)
    judged = close_doubts(lab, numbers, investigation, identity.sign(lab))
    if not judged:
        report_done("Closed.", as_json)
    for test, revision in judged:
        judgement = revision.judgement
        if as_json:
            print_json(
                {
                    "product": test.specification.code,
                    "batch": test.label,
                    "verdict": judgement.verdict,
                    "result": judgement.result and judgement.result.text,
                    "revision": revision.number,
                }
            )
        else:
            click.echo(printable(" ".join([f"Closed. {test.name} is {judgement.verdict}.", *judgement.reasons])))
    deliver(lab)
