"""Commands that build and activate calibrations."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcdaemon.cli.base import (
    PATH,
    cli,
    config_option,
    json_option,
    open_lab,
    print_json,
    print_table,
    progress_bar,
    report_done,
)
from qcdaemon.cli.identity import Identity, identity_options
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.system import now
from qcdaemon.records.words import printable, some

if TYPE_CHECKING:
    from qcdaemon.calibration.locked import Calibration
    from qcdaemon.records.calibrations import Gate


@cli.command()
@click.argument("files", nargs=-1, type=PATH, metavar="SPECTRA... REFERENCE")
@click.option("--unit", help="Of the reference values, such as mg/mL. With --from, it is the old calibration's.")
@click.option("--out", required=True, type=PATH, metavar="F.qcal", help="The validation report is written to F.html.")
@click.option(
    "--recipe", help="iron-atr (the default, or with --from the old one's), pls, paper, auto, or a TOML file."
)
@click.option("--from", "start", type=PATH, metavar="OLD.qcal", help="Move this calibration by about ten new samples.")
@json_option
def calibrate(
    files: tuple[Path, ...], unit: str | None, out: Path, recipe: str | None, start: Path | None, as_json: bool
) -> None:
    """Build, validate and lock a calibration.

    SPECTRA is a folder, files or a wide table. REFERENCE has sample_id and value (as put on the crystal), and
    optionally group, split (train, test, challenge) and product. With --from and neither, the old calibration is
    built again from its own data.
    """
    from qcdaemon.calibration.building import STAGES
    from qcdaemon.calibration.qcal import load_calibration
    from qcdaemon.calibration.recipe import load_recipe
    from qcdaemon.lab.calibrations.building import calibrate_files, calibrate_from, winner_path
    from qcdaemon.quality.units import conversion

    if len(files) == 1 or not (files or start):
        raise click.UsageError("Give SPECTRA and REFERENCE.")
    if unit is None and not start:
        raise click.UsageError("Missing option '--unit'.")
    chosen = load_recipe(recipe) if recipe else None
    with progress_bar(STAGES) as progress:
        if start:
            old = load_calibration(start)
            if unit and conversion(unit, old.unit) != 1:
                raise Refusal(f"{start} is in {old.unit}. Give the new values in that unit, or with a unit column.")
            calibration = calibrate_from(old, files[:-1], files[-1] if files else None, chosen, out, progress)
        else:
            chosen = chosen or load_recipe("iron-atr")
            calibration = calibrate_files(files[:-1], files[-1], unit or "", chosen, out, progress)
    is_search = chosen is not None and chosen.search
    if is_search and not as_json:
        ranking = enumerate(calibration.validation.ranking, 1)
        print_table(
            ("Rank", "RMSECV while choosing", "Pipeline"), [(n, f"{rmse:#.4g}", text) for n, (text, rmse) in ranking]
        )
        click.echo(
            f"\nThe first {len(calibration.predictor.pipelines)} are averaged; their recipe is in {winner_path(out)}"
        )
    show_calibration(
        calibration, out, as_json, recipe=winner_path(out) if is_search else recipe or calibration.validation.recipe
    )


@cli.command()
@click.argument("file", type=PATH)
@click.option("--name", required=True, help="As the products' `calibration` setting has it.")
@click.option("--instrument", help="Give it to this instrument only. Giving it the general one ends that.")
@identity_options
@click.option(
    "--waive",
    type=click.Choice(["specificity", "control"]),
    multiple=True,
    help="Printed, with the reason, on every report.",
)
@config_option
@json_option
def activate(
    file: Path,
    name: str,
    instrument: str | None,
    identity: Identity,
    waive: tuple[str, ...],
    config: Path,
    as_json: bool,
) -> None:
    """Make a calibration the site's, if it passes the gates for every product that uses it.

    FILE is a .qcal file, or the start of the digest of one that `qcdaemon calibrations` lists.
    """
    from qcdaemon.lab.calibrations import activating

    lab = open_lab(config)
    data = activating.calibration_file(lab, file)
    signature = identity.sign(lab)
    with about(file):
        fits = activating.activate(lab, data, file.name, name, signature, set(waive), instrument)
    for fit in fits:
        if as_json:
            gates = {gate.name: gate.passed for gate in fit.gates}
            print_json(
                {"calibration": name, "product": fit.specification.code, "pass_window": fit.window, "gates": gates}
            )
        else:
            click.echo(f'"{name}" is active for {fit.specification.code}. PASS window: {fit.window}.')
    for line in (*activating.reach_of(lab, name, instrument), *activating.obstacles(lab, name, now(), instrument)):
        click.echo(printable(line), err=as_json)


@cli.command()
@click.argument("file", type=PATH)
@identity_options
@config_option
@json_option
def submit(file: Path, identity: Identity, config: Path, as_json: bool) -> None:
    """Submit a calibration, for a second person to activate."""
    from qcdaemon.calibration import qcal
    from qcdaemon.formats.files import read_bytes
    from qcdaemon.lab.calibrations import activating
    from qcdaemon.lab.calibrations.history import submission_message

    lab, data = open_lab(config), read_bytes(file, qcal.MAX_BYTES)
    signature = identity.sign(lab)
    with about(file):
        submission = activating.submit(lab, data, file.name, signature, signature.at, signature.reason)
    report_done(submission_message(lab, submission, signature.at), as_json)


@cli.command("calibrations")
@config_option
@json_option
def list_calibrations(config: Path, as_json: bool) -> None:
    """List the site's calibrations, each with its history."""
    from qcdaemon.lab.calibrations.history import calibration_histories

    lab = open_lab(config)
    for found in calibration_histories(lab, now()):
        events = [(at.astimezone(lab.settings.site.zone), what) for at, what in found.events]
        if as_json:
            print_json(vars(found) | {"events": [{"at": at.isoformat(), "what": what} for at, what in events]})
        else:
            click.secho(printable(f"{found.digest[:12]}  {found.file}  {found.state}"), bold=True)
            click.echo("\n".join(printable(f"  {at:%Y-%m-%d %H:%M}  {what}") for at, what in events))


@cli.command()
@click.option("--name", required=True, help="The active calibration to start from.")
@click.option("--out", required=True, type=PATH, metavar="F.qcal", help="The comparison is written to F.html.")
@click.option("--instrument", help="Needed if it has its own calibration, or the pairs are from several.")
@click.option("--include-flagged", is_flag=True, help="Also learn from flagged samples that have an AAS result.")
@config_option
@json_option
def candidate(name: str, out: Path, instrument: str | None, include_flagged: bool, config: Path, as_json: bool) -> None:
    """Move a calibration by the AAS pairs since it was built, and compare the two."""
    from qcdaemon.calibration.building import STAGES
    from qcdaemon.lab.calibrations.candidates import build_candidate

    with progress_bar(STAGES) as progress:
        built = build_candidate(open_lab(config), name, out, include_flagged, progress, instrument)
    gates = [replace(gate, name=f"{fit.specification.code} {gate.name}") for fit in built.fits for gate in fit.gates]
    show_calibration(built.calibration, out, as_json, gates)
    if not as_json:
        click.echo("Nothing was activated.")


@cli.command()
@click.option("--name", required=True, help="The suspended calibration.")
@click.option("--instrument", help="Needed if it is suspended on more than one.")
@identity_options
@config_option
@json_option
def lift(name: str, instrument: str | None, identity: Identity, config: Path, as_json: bool) -> None:
    """Lift a suspension on one instrument, after an OK check on samples measured since the failure."""
    from qcdaemon.lab.calibrations.lifting import lift_suspension
    from qcdaemon.reporting.checks import lift_message

    lab = open_lab(config)
    report_done(lift_message(lift_suspension(lab, name, identity.sign(lab), instrument)), as_json)


def show_calibration(
    calibration: Calibration, out: Path, as_json: bool, product_gates: list[Gate] | None = None, **more: object
) -> None:
    from qcdaemon.quality.gates import own_gates

    v, gates = calibration.validation, product_gates or own_gates(calibration.validation)
    methods = [pipeline.method for pipeline in calibration.predictor.pipelines]
    middle = (v.low + v.high) / 2
    if v.new_samples:
        more |= {
            "new_pairs": len(v.new_samples),
            "active_percent": v.new_errors[0],
            "candidate_percent": v.new_errors[1],
        }
    if as_json:
        errors = {"rmsecv": v.cross_validation.rmse, "rmsep": v.test.rmse, "q2": v.cross_validation.r2}
        plain = {"pls_rmsecv": v.plain_cross_validation.rmse, "pls_rmsep": v.plain_test.rmse}
        print_json(
            {"digest": calibration.digest, "components": methods[0].components, **errors, **plain}
            | {"permutation_p": v.permutations.p, "gates": {gate.name: gate.passed for gate in gates}}
            | {"pipelines": list(map(str, methods)), "uncertainty": v.uncertainty.at(middle), "unit": v.unit}
            | {"advice": v.advice, "left_out": v.left_out, "report": out.with_suffix(".html"), **more}
        )
        return
    click.echo(f"{'Model' if len(methods) == 1 else 'Leading pipeline'}: {methods[0]}\n")
    rows = (("This model", v.cross_validation, v.test), ("Plain PLS", v.plain_cross_validation, v.plain_test))
    print_table(
        ("", f"RMSECV, {v.unit}", f"RMSEP, {v.unit}", "Q²"),
        [(label, f"{cv.rmse:#.3g}", f"{test.rmse:#.3g}", f"{cv.r2:.4f}") for label, cv, test in rows],
    )
    if v.advice:
        click.echo(f"\n{v.advice}\nGive a recipe's name, or its file, as --recipe.")
    click.echo(f"\nRange {v.low:.4g}–{v.high:.4g} {v.unit}; U is ±{v.uncertainty.at(middle):#.2g} at its middle.")
    if v.test_apart:
        click.echo(f"Some test rows share a group with training rows; without them RMSEP is {v.test_apart.rmse:#.3g}.")
    if v.new_samples:
        click.echo(f"{v.moved}\nError on the {len(v.new_samples)} new samples, each left out in turn: ", nl=False)
        click.echo(f"{v.new_errors[1]:.2f} %; the old calibration's: {v.new_errors[0]:.2f} %.")
    if trials := v.guard_trials:
        click.echo(f"A planted foreign band moved a result by at most {trials.move:#.2g} {v.unit} with no flag.")
        if brittle := [trial.change for trial in trials.ageing if trial.flagged > 0.1]:
            click.echo(f"The guards would flag many good spectra with {' or '.join(brittle)}.")
    for gate in gates:
        if gate.passed:
            click.echo(f"Gate {gate.name}: met. {gate.finding}")
        else:
            click.echo(f"Gate {gate.name}: FAILED. {gate.finding} {gate.remedy}")
    if not product_gates:
        width = f"{3 * v.uncertainty.at(middle):#.2g} {v.unit}"
        click.echo(f"Activation also needs limits inside the range, and {width} or more apart on the crystal.")
    if v.left_out:
        click.echo(f"Left out ({len(v.left_out)}; all are in the report): {some(v.left_out, 3)}")
    click.echo(f"Wrote {out} ({calibration.digest[:12]}) and {out.with_suffix('.html')}")
