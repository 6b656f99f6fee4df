"""Commands for control lots, their runs, and maintenance."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from qcdaemon.cli.base import cli, config_option, deliver, json_option, open_lab, print_json, print_table, report_done
from qcdaemon.cli.identity import Identity, identity_options
from qcdaemon.records.system import now
from qcdaemon.records.words import counted, printable

LISTED_RUNS = 20


@cli.group()
def control() -> None:
    """Register control lots, and list or invalidate their runs."""


@control.command()
@click.argument("lot")
@click.option("--name", required=True, help="The calibration's, as in `activate`.")
@click.option("--value", required=True, help='Iron as it is on the crystal, such as "12.5 mg/mL".')
@click.option("--expires", default="", metavar="DATE", help="Its last day of use, such as 2027-06-30.")
@identity_options
@config_option
@json_option
def add(lot: str, name: str, value: str, expires: str, identity: Identity, config: Path, as_json: bool) -> None:
    """Register a stable liquid of known value. It is then measured as CONTROL_LOT_1."""
    from qcdaemon.formats.dates import Dates
    from qcdaemon.lab.intake.controls import add_lot

    lab = open_lab(config)
    last_day = Dates([]).read(expires.strip()) if expires else None
    runs = add_lot(lab, lot, name, value, last_day, identity.sign(lab))
    message = f"Registered. Measure it three times each day, as CONTROL_{lot.strip()}_1."
    if runs:
        message += f" Its spectra so far make {counted(len(runs), 'run')}; the last is {runs[-1].outcome}."
    report_done(message, as_json)
    deliver(lab)


@control.command("list")
@config_option
@json_option
def list_controls(config: Path, as_json: bool) -> None:
    """List the lots and their latest runs; with --json, all runs."""
    from qcdaemon.lab.calibrations.control_state import control_trends
    from qcdaemon.store import controls

    lab = open_lab(config)
    zone = lab.settings.site.zone
    lots = controls.lots(lab.db)
    if as_json:
        for lot in lots:
            print_json(
                {
                    "lot": lot.label,
                    "name": lot.calibration,
                    "value": lot.value,
                    "unit": lot.unit,
                    "expires": lot.expires,
                }
            )
        for run in controls.runs(lab.db):
            print_json(
                {
                    "run": run.id,
                    "lot": run.lot,
                    "instrument": run.instrument,
                    "serial": run.serial,
                    "digest": run.digest,
                    "measured": run.started.isoformat(),
                    "outcome": run.outcome,
                    "deviation_percent": run.deviation,
                    "invalidated": run.invalidated,
                }
            )
        return
    print_table(
        ("Lot", "Calibration", "Value", "Expires"),
        [(lot.label, lot.calibration, f"{lot.value:g} {lot.unit}", lot.expires) for lot in lots],
    )
    for trend in control_trends(lab, now()):
        click.echo()
        click.echo(printable(f"Calibration {trend.state.calibration} on {trend.state.instrument}"))
        rows = []
        for run in trend.runs[-LISTED_RUNS:]:
            deviation = None if run.deviation is None else f"{run.deviation:+.2f} %"
            outcome = "invalidated" if run.invalidated else run.outcome
            rows.append((run.id, f"{run.started.astimezone(zone):%Y-%m-%d %H:%M}", run.lot, deviation, outcome))
        if rows:
            print_table(("Run", "Measured", "Lot", "Deviation", "Outcome"), rows)
        for line in (*trend.warnings, trend.state.text):
            click.echo(printable(line))


@control.command()
@click.argument("run", type=int)
@identity_options
@config_option
@json_option
def invalidate(run: int, identity: Identity, config: Path, as_json: bool) -> None:
    """Invalidate a run for a laboratory cause, which undoes its effects."""
    from qcdaemon.lab.intake.controls import invalidate_run

    lab = open_lab(config)
    invalidate_run(lab, run, identity.sign(lab))
    report_done(f"Run {run} is invalidated, and its batches are judged again.", as_json)
    deliver(lab)


@cli.command()
@click.option("--instrument", required=True)
@identity_options
@config_option
@json_option
def maintenance(instrument: str, identity: Identity, config: Path, as_json: bool) -> None:
    """Record a repair or other work on an instrument, before it begins.

    Measure the control first: otherwise the batches passed since the last good run get a doubt.
    """
    from qcdaemon.lab.intake.controls import passed_since_last_run, record_maintenance
    from qcdaemon.reporting.controls import maintenance_message

    lab = open_lab(config)
    at_risk = passed_since_last_run(lab, lab.settings.require_instrument(instrument).name)
    if at_risk and sys.stdin.isatty():
        batches = counted(len(at_risk), "batch", "batches")
        click.confirm(
            f"Measure the control first, or {batches} will get a doubt. Go on without it?", abort=True, err=True
        )
    report_done(f"Recorded. {maintenance_message(record_maintenance(lab, instrument, identity.sign(lab)))}", as_json)
    deliver(lab)
