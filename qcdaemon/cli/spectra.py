"""Commands that need no site: inspect and predict."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcdaemon.cli.base import PATH, cli, explain, json_option, print_json, print_table
from qcdaemon.records.errors import Refusal
from qcdaemon.records.words import printable

if TYPE_CHECKING:
    from qcdaemon.records.spectra import Spectrum


@cli.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@json_option
def inspect(files: tuple[Path, ...], as_json: bool) -> None:
    """Show what spectrum files hold."""
    from qcdaemon.formats.spectra import read_file

    failed = False
    for path in files:
        try:
            spectra = read_file(path)
        except (Refusal, OSError) as error:
            failed = True
            if as_json:
                print_json({"file": str(path), "error": explain(error)})
            else:
                click.echo(f"Error: {explain(error)}", err=True)
            continue
        for spectrum in spectra:
            facts = _facts(spectrum)
            if as_json:
                y = [value if math.isfinite(value) else None for value in spectrum.y.tolist()]
                print_json({"file": str(path), **facts, "x": spectrum.x.tolist(), "y": y})
                continue
            facts["processing"] = None if spectrum.processing is None else ", ".join(spectrum.processing) or "none"
            if len(spectrum.x):
                facts["x"] = f"{len(spectrum.x)} points from {spectrum.x[0]:.6g} to {spectrum.x[-1]:.6g}"
                facts["y"] = f"{spectrum.y.min():.4g} to {spectrum.y.max():.4g}"
            lines = [
                f"  {key.replace('_', ' '):12} {printable(value)}" for key, value in facts.items() if value is not None
            ]
            click.echo("\n".join([click.style(printable(spectrum.source), bold=True), *lines]))
    if failed:
        raise SystemExit(1)


@cli.command()
@click.argument("calibration", type=PATH)
@click.argument("spectra", nargs=-1, required=True, type=PATH)
@json_option
def predict(calibration: Path, spectra: tuple[Path, ...], as_json: bool) -> None:
    """Predict spectra with a calibration file; no site is needed.

    SPECTRA is a folder, files or a wide table. A flagged value is an estimate only, and must not be reported.
    """
    from qcdaemon.calibration.qcal import load_calibration
    from qcdaemon.formats.spectra import read_spectra

    model, measured = load_calibration(calibration), read_spectra(*spectra)
    pairs = list(zip(measured, model.predict(measured), strict=True))
    if model.validation.simulated:
        click.echo("This calibration was made from simulated spectra.", err=True)
    if as_json:
        for spectrum, p in pairs:
            figures = {"value": p.value, "uncertainty": p.uncertainty, "unit": model.unit, "leverage": p.leverage}
            flags = {"flags": p.flags, "ratios": p.ratios, "mismatch": p.mismatch or None}
            print_json({"sample_id": spectrum.sample_id, "file": spectrum.source, **figures, **flags})
        return
    rows = [
        (
            s.sample_id,
            *(x and f"{x:#.{n}g}" for x, n in ((p.value, 5), (p.uncertainty, 2), (p.leverage, 2))),
            f"{', '.join(p.flags)} {p.mismatch}",
        )
        for s, p in pairs
    ]
    print_table(("Sample", f"Value, {model.unit}", "±", "Leverage", "Flags"), rows)
    if any(prediction.flags for _, prediction in pairs):
        click.echo("A flagged value is an estimate only, and must not be reported.")


def _facts(spectrum: Spectrum) -> dict[str, Any]:
    names = ("sample_id", "kind", "instrument", "sample_name", "operator", "resolution", "scans", "processing")
    times = {"acquired": spectrum.acquired, "background": spectrum.background}
    facts = {name: getattr(spectrum, name) for name in names}
    return facts | {name: time and time.isoformat(timespec="milliseconds") for name, time in times.items()}
