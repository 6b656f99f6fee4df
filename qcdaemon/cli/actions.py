"""Signed actions, as commands."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcdaemon.cli.base import (
    cli,
    config_option,
    deliver,
    json_option,
    open_lab,
    print_json,
    print_table,
    report_done,
)
from qcdaemon.cli.identity import Identity, identity_options
from qcdaemon.records.errors import Refusal
from qcdaemon.records.words import printable

if TYPE_CHECKING:
    from qcdaemon.lab.site import Lab
    from qcdaemon.records.accounts import Signature
    from qcdaemon.records.batches import Revision

test_option = click.option(
    "--test", "ordinal", type=click.IntRange(1), help="Which of the batch's tests, if it has several."
)


def batch_action(action: Callable[..., Revision]) -> click.Command:
    """Shows the batch, takes the signature, and binds it to what was shown."""

    @click.argument("product")
    @click.argument("batch")
    @test_option
    @click.option("--revision", type=int, help="Sign only if the batch is still at this revision.")
    @identity_options
    @config_option
    @json_option
    @functools.wraps(action)
    def command(
        product: str,
        batch: str,
        ordinal: int | None,
        revision: int | None,
        identity: Identity,
        config: Path,
        as_json: bool,
        **more: Any,
    ) -> None:
        from qcdaemon.store import batches

        lab = open_lab(config)
        seen = batches.latest_revision(lab.db, batches.one_test(lab.db, product, batch, ordinal).id)
        if seen is None or revision not in (None, seen.number):
            raise Refusal(f"{product} {batch} is at revision {seen.number if seen else 0}, so nothing was signed.")
        click.echo(printable(f"{product} {batch} is {seen.judgement.verdict} at revision {seen.number}."), err=True)
        _show(lab, action(lab, seen, identity.sign(lab), **more), as_json)

    return cli.command()(command)


@batch_action
@click.option("--sample", type=int, help="All of this sample's measurements.")
@click.option("--file", "names", multiple=True, help="One measurement, by its file's name. Can be repeated.")
@click.option("--investigation", default="", help="Its reference; needed for an OOS.")
def invalidate(
    lab: Lab, seen: Revision, signature: Signature, sample: int | None, names: tuple[str, ...], investigation: str
) -> Revision:
    """Invalidate a sample or measurement for a laboratory cause."""
    from qcdaemon.lab.batches import actions
    from qcdaemon.store import batches

    names = _as_stored(lab, names)
    readings = [reading for reading in batches.readings(lab.db, seen.test) if not reading.invalidated]
    for name in names:
        if (count := sum(reading.file == name for reading in readings)) != 1:
            raise Refusal(f"{name} names {count} of the batch's valid measurements. Use --sample, or the console.")
    return actions.invalidate(
        lab, seen.id, [r.id for r in readings if r.sample == sample or r.file in names], signature, investigation
    )


@batch_action
def rejudge(lab: Lab, seen: Revision, signature: Signature) -> Revision:
    """Judge a batch again with today's settings and calibration."""
    from qcdaemon.lab.batches import actions

    return actions.rejudge(lab, seen.id, signature)


@batch_action
@click.option("--investigation", default="", help="Its reference; needed to settle an OOS.")
def settle(lab: Lab, seen: Revision, signature: Signature, investigation: str) -> Revision:
    """Settle a batch by its AAS result."""
    from qcdaemon.lab.batches import actions

    return actions.settle(lab, seen.id, investigation, signature)


@batch_action
def review(lab: Lab, seen: Revision, signature: Signature) -> Revision:
    """Sign that you have reviewed a batch."""
    from qcdaemon.lab.batches import actions

    return actions.review(lab, seen.id, signature)


@cli.command()
@click.argument("names", metavar="FILE...", nargs=-1, required=True)
@click.option("--product", required=True)
@click.option("--batch", required=True)
@click.option("--sample", type=int, default=1, show_default=True)
@identity_options
@config_option
@json_option
def reassign(
    names: tuple[str, ...], product: str, batch: str, sample: int, identity: Identity, config: Path, as_json: bool
) -> None:
    """Move misnamed measurements to the right sample. FILE is a name as `status` or the report shows it."""
    from qcdaemon.lab.intake import reassigning
    from qcdaemon.records.batches import SampleName
    from qcdaemon.store import batches, files

    lab = open_lab(config)
    measurements = [files.one_measurement(lab.db, name) for name in _as_stored(lab, names)]
    placed = (place.test for key in measurements if (place := batches.place_of(lab.db, key)))
    seen = batches.latest_revision(lab.db, next(placed, 0))
    to = SampleName(product.strip(), batch.strip(), sample)
    _show(lab, reassigning.reassign(lab, measurements, to, identity.sign(lab), seen.id if seen else None), as_json)


@cli.command()
@click.argument("names", metavar="FILE...", nargs=-1, required=True)
@identity_options
@config_option
@json_option
def dismiss(names: tuple[str, ...], identity: Identity, config: Path, as_json: bool) -> None:
    """End the hold on files that can never be placed. They are kept."""
    from qcdaemon.lab.intake import reassigning
    from qcdaemon.lab.intake.holds import held_files

    lab = open_lab(config)
    names = _as_stored(lab, names)
    held = [hold for hold in held_files(lab) if hold.path in names]
    if missing := sorted(set(names) - {hold.path for hold in held}):
        raise Refusal(f"{missing[0]} is not held. `qcdaemon status` lists the files that are.")
    reassigning.dismiss(lab, [hold.file for hold in held], identity.sign(lab))
    report_done("Dismissed.", as_json)
    deliver(lab)


@cli.command()
@config_option
@json_option
def alerts(config: Path, as_json: bool) -> None:
    """List the alerts that nobody has acknowledged."""
    from qcdaemon.store import mails

    lab = open_lab(config)
    found, zone = mails.alerts(lab.db, True, -1)[::-1], lab.settings.site.zone
    for mail in found if as_json else ():
        print_json({"alert": mail.id, "at": mail.at.isoformat(), "subject": mail.subject})
    if not as_json:
        print_table(
            ("Alert", "Raised", ""), [(m.id, f"{m.at.astimezone(zone):%Y-%m-%d %H:%M}", m.subject) for m in found]
        )


@cli.command()
@click.argument("alert", type=int)
@identity_options
@config_option
@json_option
def acknowledge(alert: int, identity: Identity, config: Path, as_json: bool) -> None:
    """Acknowledge an alert, by its number in `qcdaemon alerts`."""
    from qcdaemon.lab.outgoing import alerts

    lab = open_lab(config)
    alerts.acknowledge(lab, alert, identity.sign(lab))
    report_done("Acknowledged.", as_json)
    deliver(lab)


def _as_stored(lab: Lab, names: tuple[str, ...]) -> tuple[str, ...]:
    """A path into a watched folder means the file's name below that folder."""

    def below(name: str) -> str:
        path, folders = Path(name).resolve(), (folder.resolve() for folder in lab.settings.watched_folders)
        return next((path.relative_to(f).as_posix() for f in folders if path.is_relative_to(f)), name)

    return tuple(map(below, names))


def _show(lab: Lab, revision: Revision, as_json: bool) -> None:
    judgement = revision.judgement
    if as_json:
        print_json(
            {
                "verdict": judgement.verdict,
                "result": judgement.result and judgement.result.text,
                "revision": revision.number,
            }
        )
    else:
        next_step = [] if judgement.verdict == "PASS" else [judgement.next_step]
        click.echo(
            printable(" ".join([f"Recorded. The batch is {judgement.verdict}.", *judgement.reasons, *next_step]))
        )
    deliver(lab)
