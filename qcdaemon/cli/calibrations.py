"""Commands that build and activate calibrations."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from qcdaemon.cli.base import PATH, cli, config_option, json_option, open_lab, print_json, print_table, progress_bar
from qcdaemon.records.clock import now
from qcdaemon.records.errors import about
from qcdaemon.records.words import some

if TYPE_CHECKING:
    from qcdaemon.calibration.locked import Calibration


@cli.command()
@click.argument("spectra", nargs=-1, required=True, type=PATH)
@click.argument("reference", type=PATH)
@click.option("--unit", required=True, help="Of the reference values, such as mg/mL.")
@click.option("--out", required=True, type=PATH, metavar="F.qcal", help="The validation report is written to F.html.")
@click.option("--recipe", default="iron-atr", show_default=True, help="iron-atr, paper, auto, or a TOML file.")
@json_option
def calibrate(spectra: tuple[Path, ...], reference: Path, unit: str, out: Path, recipe: str, as_json: bool) -> None:
    """Build, validate and lock a calibration.

    SPECTRA is a folder, files or a wide table. REFERENCE has sample_id and value (as put on the crystal), and
    optionally group, split (train, test, challenge) and product.
    """
    from qcdaemon.calibration.building import STAGES
    from qcdaemon.calibration.recipe import load_recipe
    from qcdaemon.lab.calibrating import calibrate_files

    with progress_bar(STAGES) as progress:
        calibration = calibrate_files(spectra, reference, unit, load_recipe(recipe), out, progress)
    show_calibration(calibration, out, as_json)


@cli.command()
@click.argument("file", type=PATH)
@click.option("--name", required=True, help="As the products' `calibration` setting has it.")
@click.option("--reason", required=True)
@click.option("--waive", type=click.Choice(["specificity"]), help="Printed, with the reason, on every report.")
@config_option
@json_option
def activate(file: Path, name: str, reason: str, waive: str | None, config: Path, as_json: bool) -> None:
    """Make a calibration the site's, if it passes the gates for every product that uses it."""
    from qcdaemon.calibration import qcal
    from qcdaemon.formats.files import read_bytes
    from qcdaemon.lab import calibrations
    from qcdaemon.lab.signing import unsigned

    lab, data = open_lab(config), read_bytes(file, qcal.MAX_BYTES)
    signature = unsigned(reason, now())
    with about(file):
        fits = calibrations.activate(lab, data, file.name, name, signature, waive=bool(waive))
    for fit in fits:
        if as_json:
            gates = {gate.name: gate.passed for gate in fit.gates}
            print_json(
                {"calibration": name, "product": fit.specification.code, "pass_window": fit.window, "gates": gates}
            )
        else:
            click.echo(f'"{name}" is active for {fit.specification.code}. PASS window: {fit.window}.')


def show_calibration(calibration: Calibration, out: Path, as_json: bool, **more: object) -> None:
    from qcdaemon.quality.gates import own_gates

    v, gates = calibration.validation, own_gates(calibration.validation)
    methods = [pipeline.method for pipeline in calibration.predictor.pipelines]
    middle = (v.low + v.high) / 2
    if as_json:
        errors = {"rmsecv": v.cross_validation.rmse, "rmsep": v.test.rmse, "q2": v.cross_validation.r2}
        plain = {"pls_rmsecv": v.plain_cross_validation.rmse, "pls_rmsep": v.plain_test.rmse}
        print_json(
            {"digest": calibration.digest, "components": methods[0].components, **errors, **plain}
            | {"permutation_p": v.permutations.p, "gates": {gate.name: gate.passed for gate in gates}}
            | {"pipelines": list(map(str, methods)), "uncertainty": v.uncertainty.at(middle), "unit": v.unit}
            | {"left_out": v.left_out, "report": out.with_suffix(".html"), **more}
        )
        return
    click.echo("\n".join([*(f"Model: {method}" for method in methods), ""]))
    rows = (("This model", v.cross_validation, v.test), ("Plain PLS", v.plain_cross_validation, v.plain_test))
    print_table(
        ("", f"RMSECV, {v.unit}", f"RMSEP, {v.unit}", "Q²"),
        [(label, f"{cv.rmse:#.3g}", f"{test.rmse:#.3g}", f"{cv.r2:.4f}") for label, cv, test in rows],
    )
    click.echo(f"\nRange {v.low:.4g}–{v.high:.4g} {v.unit}; U is ±{v.uncertainty.at(middle):#.2g} at its middle.")
    for gate in gates:
        click.echo(
            f"Gate {gate.name}: {'met' if gate.passed else 'FAILED'}. {gate.finding} {gate.remedy * (not gate.passed)}"
        )
    if v.left_out:
        click.echo(f"Left out ({len(v.left_out)}; all are in the report): {some(v.left_out, 3)}")
    click.echo(f"Wrote {out} ({calibration.digest[:12]}) and {out.with_suffix('.html')}")
