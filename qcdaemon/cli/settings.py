"""The settings command."""

from __future__ import annotations

from pathlib import Path

import click

from qcdaemon.cli.base import cli, config_option, deliver, json_option, open_lab, print_json, print_table, report_done
from qcdaemon.cli.identity import Identity, identity_options
from qcdaemon.records.errors import Refusal
from qcdaemon.records.words import counted, printable


@cli.group()
def settings() -> None:
    """See and sign a change of the settings. With accounts, one that could decide a verdict waits for QA."""


@settings.command("waiting")
@config_option
@json_option
def list_waiting(config: Path, as_json: bool) -> None:
    """List where the file differs from the settings in force."""
    from qcdaemon.lab.settings_changes import waiting

    found = waiting(open_lab(config))
    if as_json:
        for change in found:
            print_json(vars(change))
    elif found:
        print_table(("Setting", "In force → in the file"), [change.row for change in found])
    else:
        click.echo("No change is waiting.")


@settings.command()
@identity_options
@config_option
@json_option
def approve(identity: Identity, config: Path, as_json: bool) -> None:
    """Sign the difference, and put it in force."""
    from qcdaemon.lab.settings_changes import fingerprint, waiting
    from qcdaemon.lab.users.approving_settings import approve_settings

    lab = open_lab(config)
    found = waiting(lab)
    if not found:
        raise Refusal("no change of the settings is waiting, so nothing was signed.")
    for change in found:
        click.echo(printable(": ".join(change.row)), err=True)
    approve_settings(lab, fingerprint(found), identity.sign(lab))
    report_done(f"Signed {counted(len(found), 'change')}, now in force.", as_json)
    deliver(lab)
