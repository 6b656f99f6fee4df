"""The demo command."""

from pathlib import Path

import click

from qcdaemon.cli.base import PATH, cli, json_option, print_json, print_table


@cli.command()
@click.argument("folder", metavar="[DIR]", type=PATH, default="qcdaemon-demo")
@json_option
def demo(folder: Path, as_json: bool) -> None:
    """Run a whole simulated lab, and leave it in DIR."""
    import logging

    from qcdaemon.demo.story import Demo
    from qcdaemon.lab.holds import held_files
    from qcdaemon.lab.site import Lab
    from qcdaemon.store import batches

    logging.basicConfig(level=logging.ERROR)
    story = Demo(folder, lambda line: click.echo(line, err=as_json))
    story.calibrate()
    with story.serving():
        story.measure_batches()
        story.check_and_drift()
    with Lab.open(story.config) as lab:
        lines = [line for line in batches.lines(lab.db, batches.Search())[::-1] if line.batch in story.stories]
        rows = [
            (b.product, b.batch, story.stories[b.batch], b.verdict, b.result and f"{b.result} {b.unit}") for b in lines
        ]
        held = dict.fromkeys((hold.path.partition("_")[0], hold.batch or "") for hold in held_files(lab))
        rows += [(product, batch, story.stories[batch], "held", None) for product, batch in held]  # type: ignore[misc]
    if as_json:
        for row in rows:
            print_json(dict(zip(("product", "batch", "simulated_as", "verdict", "result"), row, strict=True)))
        return
    click.echo()
    print_table(("Product", "Batch", "Simulated as", "Verdict", "Result"), rows)
    click.echo(f"""
Reports     {folder / "reports" / "index.html"}
Mails       {folder / "reports" / "mail"}
Validation  {folder / "calibration" / "iron.html"}
Candidate   {folder / "calibration" / "candidate.html"}
Checks      {folder / "reports" / "checks"}
Then try    qcdaemon status --config {story.config}""")
