"""The plan command."""

from pathlib import Path
from typing import Any

import click

from qcdaemon.cli.base import PATH, cli, config_option, json_option, open_lab, print_json
from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import now, system_user
from qcdaemon.records.words import counted, printable


@cli.command()
@click.argument("product")
@click.option(
    "--excipient",
    "formula",
    multiple=True,
    required=True,
    metavar="NAME=AMOUNT",
    help='As in the product, such as "sucrose=200 mg/mL". Give it once for each.',
)
@click.option("--out", required=True, type=PATH, metavar="F.csv", help="The weighing sheet is written to F.html.")
@click.option("--samples", type=int, help="Training samples; six challenge samples are added [default: 30].")
@click.option("--days", type=int, help="To spread them over [default: 3].")
@click.option("--flask", type=float, help="The size of each sample, in mL [default: 10].")
@config_option
@json_option
def plan(product: str, formula: tuple[str, ...], out: Path, config: Path, as_json: bool, **sizes: Any) -> None:
    """Design a product's calibration samples, with iron and each excipient varied apart.

    The table has the planned values, as on the crystal: replace them with those that AAS finds. The site then knows
    the samples' names, so their spectra can be saved to the watched folder, and the plan can go on in the console.
    """
    from qcdaemon.formats.files import write_bytes
    from qcdaemon.lab.plans.planning import plan_product, unplanned_products, weighing_sheet
    from qcdaemon.quality.sample_sets import Request
    from qcdaemon.reporting.plans import reference_table

    if out.suffix.lower() != ".csv":
        raise Refusal(f"{out}: the table's name must end in .csv.")
    if out.exists():
        raise Refusal(f"{out}: exists already, and may hold values that were found. Give another name.")
    lab = open_lab(config)
    request = Request(formula, **{name: size for name, size in sizes.items() if size is not None})
    begun, samples = plan_product(lab, product, request, system_user(), now())
    sheet = out.with_suffix(".html")
    write_bytes(out, reference_table([samples]))
    write_bytes(sheet, weighing_sheet(lab, begun, [samples]).encode())
    first, last = samples.preparations[0], samples.preparations[-1]
    if as_json:
        counts = {"samples": len(samples.preparations), "days": last.day}
        print_json(
            {"plan": begun.id, "product": samples.product, "unit": samples.unit, **counts, "table": out, "sheet": sheet}
        )
        return
    click.echo(
        f"Planned {first.name} to {last.name} over {counted(last.day, 'day')}, in {samples.unit} on the crystal."
    )
    click.echo(f"Wrote {out} and the weighing sheet {sheet}")
    for other in unplanned_products(lab, begun):
        click.echo(printable(f"{other.code} uses the same calibration, so plan it next."))
