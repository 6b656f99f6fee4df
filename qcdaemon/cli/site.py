"""Commands that make, run and look at a site."""

from __future__ import annotations

from pathlib import Path

import click

from qcdaemon.cli.base import (
    PATH,
    awaits_review_option,
    cli,
    config_option,
    ever_oos_option,
    json_option,
    open_lab,
    print_json,
    print_table,
    verdict_option,
)
from qcdaemon.records.system import now
from qcdaemon.records.words import printable


@cli.command()
@click.argument("folder", metavar="DIR", type=PATH)
@json_option
def init(folder: Path, as_json: bool) -> None:
    """Write a commented settings file and make its folders."""
    from qcdaemon.lab.new_site import create_site

    config = create_site(folder, now().astimezone().date())
    if as_json:
        print_json({"config": config})
    else:
        click.echo(f"Wrote {config}.")
        click.echo("Next, edit its products and folders, uncomment [console], and add the first account with")
        click.echo('  qcdaemon user add admin --role admin --full-name "Your name" --reason "First account"')
        click.echo("Then start `qcdaemon run`. The console leads you to your first calibration.")


@cli.command()
@click.option("--once", is_flag=True, help="Do all that is pending, then exit.")
@click.option("--verbose", is_flag=True, help="Also log each file that is passed over, and why.")
@config_option
@json_option
def run(once: bool, verbose: bool, config: Path, as_json: bool) -> None:
    """Run the service: watch, score, judge, report and mail."""
    import signal

    from qcdaemon.service.journal import start_logging
    from qcdaemon.service.running import Service, run_once

    start_logging(verbose)
    if once:
        run_once(config)
        click.get_current_context().invoke(status, config=config, as_json=as_json)
        return
    service = Service(config)
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)):
        signal.signal(number, lambda *_: service.stop())
    service.run()


@cli.command()
@click.option("--product", default="")
@verdict_option
@ever_oos_option
@awaits_review_option
@click.option("--search", default="", help="Words, each a part of the product or the batch number.")
@config_option
@json_option
def batches(
    product: str, verdict: str | None, ever_oos: bool, awaits_review: bool, search: str, config: Path, as_json: bool
) -> None:
    """List the batches, oldest first."""
    import os

    from qcdaemon.reporting.paths import report_path
    from qcdaemon.store import batch_lists, batches

    lab = open_lab(config)
    site = lab.settings.site
    wanted = batch_lists.Search(
        lab.batch_words(search), product, verdict or "", ever_oos=ever_oos, awaits_review=awaits_review
    )
    lines = batch_lists.lines(lab.db, wanted)[::-1]
    if as_json:
        numbers = batches.test_numbers(lab.db, (line.test for line in lines))
        for line in lines:
            name = report_path(line.test, line.product, line.batch, line.opened, line.revision)
            path = os.path.normpath(f"{site.reports}/{name}")
            shown = {"id": line.test, "test": numbers[line.test], "opened": line.opened.isoformat()}
            print_json(vars(line) | shown | {"report": path if os.access(path, os.F_OK) else None})
    elif lines:
        zone = site.zone
        print_table(
            ("Measured", "Product", "Batch", "Verdict", "Result", "Spectra", "Revision"),
            [
                (
                    f"{b.opened.astimezone(zone):%Y-%m-%d %H:%M}",
                    b.product,
                    b.batch,
                    b.verdict,
                    b.result and f"{b.result} {b.unit}",
                    b.spectra,
                    b.revision or None,
                )
                for b in lines
            ],
        )
        click.echo(f"Reports: {site.reports / 'index.html'}")
    elif ever_oos or awaits_review:
        click.echo("No batch matches.")
    else:
        click.echo("No batches. `qcdaemon status` shows whether files are held or passed over.")


@cli.command()
@config_option
@json_option
def status(config: Path, as_json: bool) -> None:
    """Show what needs attention."""
    from qcdaemon.lab.outgoing import health

    state = health.status(open_lab(config), now())
    if as_json:
        held = [{"file": hold.path, "instrument": hold.instrument, "cause": hold.cause} for hold in state.held]
        more = {
            "held": len(held),
            "held_files": held,
            "healthy": state.healthy,
            "problems": list(state.problems.values()),
        }
        print_json(vars(state) | more | {"held_references": [result.id for result in state.held_references]})
        return
    click.echo(
        f"{'Healthy' if state.healthy else 'Needs attention'}; the service is {'' if state.running else 'not '}running."
    )
    click.echo(f"Spectra scored: {state.spectra}. Files held: {len(state.held)}. Mails unsent: {state.unsent_mail}.")
    for reason, count in state.passed_over.items():
        click.echo(f"Passed over, {reason}: {count}")
    for problem in state.problems.values():
        click.echo(f"Problem: {printable(problem)}")
    for warning in state.warnings:
        click.echo(f"Warning: {printable(warning)}")
    for hold in state.held:
        click.echo(printable(f"Held: {hold.path}: {hold.cause}"))
    for result in state.held_references:
        click.echo(printable(f"Held AAS result {result.id}: {result.name}: {result.doubt}"))
