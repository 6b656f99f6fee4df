"""The command that writes a product's yearly review."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path

import click

from qcdaemon.cli.base import PATH, cli, config_option, json_option, open_lab, print_json
from qcdaemon.records.system import now
from qcdaemon.records.words import counted, printable

_DATE = click.DateTime(["%Y-%m-%d"])


@cli.command("yearly-review")
@click.argument("product")
@click.option("--from", "first", type=_DATE, metavar="DATE", help="The first day [default: twelve months before --to].")
@click.option("--to", "last", type=_DATE, metavar="DATE", help="The last day, such as 2026-12-31 [default: today].")
@click.option(
    "--out", type=PATH, metavar="R.html", help="The report [default: PRODUCT_FROM_TO.html; none with --json]."
)
@config_option
@json_option
def yearly_review(
    product: str, first: datetime | None, last: datetime | None, out: Path | None, config: Path, as_json: bool
) -> None:
    """Write one report of a product's results, OOS tests, controls, checks and changes over a period."""
    from qcdaemon.formats.files import write_bytes
    from qcdaemon.lab.outgoing import yearly_review as gathering
    from qcdaemon.reporting.paths import safe_name
    from qcdaemon.reporting.yearly_figures import review_figures
    from qcdaemon.reporting.yearly_review import headline, render_review

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise click.UsageError("--out must end in .html.")
    lab = open_lab(config)
    review = gathering.yearly_review(
        lab, product, now(), first.date() if first else None, last.date() if last else None
    )
    period = review.period
    if out is None and not as_json:
        out = Path(f"{safe_name(review.code)}_{period.first}_{period.last}.html")
    if out:
        write_bytes(out, render_review(review, lab.letterhead()).encode())
    if as_json:
        print_json(review_figures(review, lab.letterhead()) | {"report": out})
        return
    found = f"{counted(len(review.tests), 'test')}, {len(review.oos)} ever OOS" if review.tests else "no tests"
    click.echo(printable(f"{review.code}, {period.first} to {period.last}: {found}."))
    if concerns := headline(review).concerns:
        click.echo(f"Look at: {'; '.join(concerns)}.")
    click.echo(printable(f"Wrote {out}"))
