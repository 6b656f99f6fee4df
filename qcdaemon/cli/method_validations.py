"""Commands that validate the method on independent samples, and keep that at a site."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from qcdaemon.cli.base import PATH, cli, config_option, json_option, open_lab, print_json, print_table, report_done
from qcdaemon.cli.identity import Identity, identity_options
from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import now, system_user
from qcdaemon.records.words import printable

if TYPE_CHECKING:
    from qcdaemon.records.method_validations import Criteria, MethodValidation


def _html_name(_: click.Context, __: click.Parameter, out: Path) -> Path:
    """Which also keeps the report from replacing an input."""
    if out.suffix.lower() not in (".html", ".htm"):
        raise Refusal(f"{out}: a report's name must end in .html.")
    return out


out_option = click.option("--out", required=True, type=PATH, metavar="R.html", callback=_html_name, help="The report.")


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """The samples and the criteria. A criterion that is not given keeps the default that `Criteria` has."""

    @click.argument("spectra", nargs=-1, required=True, type=PATH)
    @click.argument("reference", type=PATH)
    @click.option("--recovery", type=(float, float), metavar="LOW HIGH", help="Of each level, in % [default: 98 102].")
    @click.option("--repeatability", type=float, help="The highest RSD, in % [default: 1.5].")
    @click.option("--intermediate-precision", type=float, help="The highest RSD, in % [default: 2].")
    @click.option("--correlation", type=float, help="The lowest r of found against reference [default: not judged].")
    @click.option("--robustness", type=float, help="The most that a change moves results, in % [default: not judged].")
    @functools.wraps(command)
    def with_criteria(**options: Any) -> None:
        from dataclasses import fields

        from qcdaemon.records.method_validations import Criteria

        given = {field.name: options.pop(field.name) for field in fields(Criteria)}
        command(criteria=Criteria(**{name: value for name, value in given.items() if value is not None}), **options)

    return with_criteria


@cli.command()
@click.argument("file", type=PATH, metavar="F.qcal")
@study_options
@out_option
@json_option
def validate(
    file: Path, spectra: tuple[Path, ...], reference: Path, criteria: Criteria, out: Path, as_json: bool
) -> None:
    """Test a locked calibration on independent samples, modelled on ICH Q2(R2).

    SPECTRA is a folder, files or a wide table. REFERENCE has sample_id and value (as put on the crystal), and
    optionally product, level, day and analyst. The last two default to what the files record.
    """
    from qcdaemon.calibration.qcal import load_calibration
    from qcdaemon.formats.files import write_bytes
    from qcdaemon.lab.calibrations import validating
    from qcdaemon.reporting.method_validation import render_method_validation

    calibration = load_calibration(file)
    inputs = validating.read_inputs(spectra, reference)
    result = validating.validate(calibration, inputs, criteria, system_user(), now().astimezone())
    write_bytes(out, render_method_validation(result).encode())
    if as_json:
        print_json(_record(result) | {"report": out})
    else:
        _show(result)
        click.echo(f"Wrote {out}")


@cli.group()
def validation() -> None:
    """Keep method validations with the site's calibrations, and sign them."""


@validation.command("add")
@click.argument("file", type=PATH, metavar="CALIBRATION")
@study_options
@identity_options
@config_option
@json_option
def add(
    file: Path,
    spectra: tuple[Path, ...],
    reference: Path,
    criteria: Criteria,
    identity: Identity,
    config: Path,
    as_json: bool,
) -> None:
    """Validate one of the site's calibrations as `validate` does, and keep the inputs and the report.

    CALIBRATION is a .qcal file that has been submitted, or the start of a digest that `qcdaemon calibrations` lists.
    """
    import hashlib

    from qcdaemon.lab.calibrations.activating import calibration_file
    from qcdaemon.lab.calibrations.method_validations import add_validation
    from qcdaemon.lab.calibrations.validating import read_inputs

    lab = open_lab(config)
    digest = hashlib.sha256(calibration_file(lab, file)).hexdigest()
    added = add_validation(lab, digest, read_inputs(spectra, reference), criteria, identity.sign(lab))
    if as_json:
        print_json({"number": added.id} | _record(added.result))
    else:
        _show(added.result)
        click.echo(f"Kept as method validation {added.id}. QA signs it with `qcdaemon validation sign {added.id}`.")


@validation.command("sign")
@click.argument("number", type=int)
@identity_options
@config_option
@json_option
def sign(number: int, identity: Identity, config: Path, as_json: bool) -> None:
    """Sign a method validation's report, as QA."""
    from qcdaemon.lab.calibrations.method_validations import sign_validation, signed_message

    lab = open_lab(config)
    report_done(signed_message(sign_validation(lab, number, identity.sign(lab))), as_json)


@validation.command("report")
@click.argument("number", type=int)
@out_option
@config_option
@json_option
def report(number: int, out: Path, config: Path, as_json: bool) -> None:
    """Write a method validation's report, with its signature if it has one."""
    from qcdaemon.formats.files import write_bytes
    from qcdaemon.lab.calibrations.method_validations import validation_report
    from qcdaemon.store import method_validations

    lab = open_lab(config)
    write_bytes(out, validation_report(lab, method_validations.numbered(lab.db, number)))
    report_done(f"Wrote {out}", as_json)


@validation.command("list")
@config_option
@json_option
def list_validations(config: Path, as_json: bool) -> None:
    """List the site's method validations."""
    from qcdaemon.store import method_validations

    rows = []
    for found in method_validations.every(open_lab(config).db):
        signer = found.signed.name if found.signed else None
        rows.append((found.id, found.result.digest[:12], found.result.outcome, found.added.name, signer))
        if as_json:
            print_json({"number": found.id, "added_by": found.added.name, "signed_by": signer} | _record(found.result))
    if not as_json:
        print_table(("Number", "Calibration", "Outcome", "Added by", "Signed by"), rows)


def _record(result: MethodValidation) -> dict[str, object]:
    from dataclasses import asdict

    return {
        "recovery_percent": result.recovery,
        "repeatability_percent": result.repeatability,
        "intermediate_precision_percent": result.intermediate_precision,
        "passed": result.passed,
        "outcome": result.outcome,
        "digest": result.digest,
        "criteria": asdict(result.criteria),
        "products": [
            {name: value for name, value in asdict(product).items() if name != "determinations"}
            for product in result.products
        ],
        "notes": result.notes,
    }


def _show(result: MethodValidation) -> None:
    for product in result.products:
        if product.product:
            click.secho(printable(product.product), bold=True)
        for finding in product.findings:
            criterion = f" [{finding.criterion}]" if finding.criterion else ""
            click.echo(printable(f"{finding.status.replace('_', ' '):9}  {finding.name}: {finding.found}{criterion}"))
        click.echo()
    for note in result.notes:
        click.echo(printable(note))
    click.secho(f"Method validation: {result.outcome}", bold=True)
