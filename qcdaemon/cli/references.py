"""Commands for AAS results, checks and the digest."""

from __future__ import annotations

from pathlib import Path

import click

from qcdaemon.cli.base import (
    PATH,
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
from qcdaemon.records.errors import Refusal, about
from qcdaemon.records.system import now, system_user
from qcdaemon.records.words import printable, some


@cli.group()
def reference() -> None:
    """Import, list and decide on AAS results."""


@reference.command()
@click.argument("file", type=PATH)
@click.option("--dry-run", is_flag=True, help="Show what would happen to each row, and change nothing.")
@click.option("--reason", default="", help="Makes the rows corrections of their samples' earlier results.")
@config_option
@json_option
def add(file: Path, dry_run: bool, reason: str, config: Path, as_json: bool) -> None:
    """Import a CSV or Excel file of AAS results, or an instrument's export."""
    from qcdaemon.formats.files import read_bytes
    from qcdaemon.formats.references import MAX_BYTES
    from qcdaemon.lab.intake.references import import_by_hand, import_references
    from qcdaemon.records.checks import Outcome
    from qcdaemon.reporting.checks import check_notice, upload_notice
    from qcdaemon.store import checks

    lab, data = open_lab(config), read_bytes(file, MAX_BYTES)
    started = now()
    with about(file):
        if dry_run:
            upload = import_references(lab, data, file.name, system_user(), started, reason, dry_run=True)
        else:
            upload = import_by_hand(lab, data, file.name, system_user(), started, reason)
    if as_json:
        rows = [{"line": row.line, "sample": row.name, "outcome": row.fate, "note": row.note} for row in upload.rows]
        print_json({**upload.counts, "layout": upload.layout, "r2": upload.curve and upload.curve.r2, "rows": rows})
    else:
        print_table(
            ("Line", "Sample", "Outcome", ""), [(row.line, row.name, row.fate, row.note) for row in upload.rows]
        )
        curve = f" The standards' R² is {upload.curve.r2:.4f}." if upload.curve else ""
        click.echo(upload_notice(upload).summary + curve + (" Nothing was changed." if dry_run else ""))
    for check in checks.with_outcome(lab.db, Outcome.FAILED).values():
        if check.at == started:
            notice = check_notice(check)
            click.echo(printable(f"{notice.word}: {notice.title}. {notice.summary}"), err=as_json)
    if not dry_run:
        deliver(lab)


@reference.command("list")
@config_option
@json_option
def list_references(config: Path, as_json: bool) -> None:
    """List the AAS results and their state."""
    from qcdaemon.store import references

    found = references.every(open_lab(config).db)
    if as_json:
        for result in found:
            print_json(vars(result))
    else:
        rows = [
            (
                r.id,
                r.name,
                f"{r.value:g} {r.unit}",
                f"{r.dilution:g}",
                r.method_name,
                r.day,
                r.state,
                r.correction or r.doubt,
            )
            for r in found
        ]
        print_table(("No.", "Sample", "Value", "Dilution", "Method", "Date", "State", ""), rows)


@reference.command()
@click.argument("number", type=int)
@click.argument("decision", type=click.Choice(["accept", "reject"]))
@identity_options
@config_option
@json_option
def decide(number: int, decision: str, identity: Identity, config: Path, as_json: bool) -> None:
    """Accept a held AAS result, or reject a wrong one."""
    from qcdaemon.lab.intake.references import decide_reference

    lab = open_lab(config)
    result = decide_reference(lab, number, decision == "accept", identity.sign(lab))
    report_done(f"The AAS result of {result.name} is {decision}ed.", as_json)
    deliver(lab)


@cli.command()
@config_option
@json_option
def check(config: Path, as_json: bool) -> None:
    """Check the active calibrations against AAS now."""
    from qcdaemon.lab.calibrations.checking import run_checks
    from qcdaemon.records.reports import Topic
    from qcdaemon.reporting.checks import check_notice
    from qcdaemon.reporting.paths import record_path

    lab = open_lab(config)
    done = run_checks(lab, system_user(), now())
    if not done:
        raise Refusal("there is no active calibration to check. Run `qcdaemon activate` first.")
    deliver(lab)
    for number, found in done.items():
        whole, passed = found.agreement.all_pairs, [batch for _, batch in found.passed_since]
        report, notice = lab.settings.site.reports / record_path(Topic.CHECK, number), check_notice(found)
        if as_json:
            print_json(
                {"calibration": found.calibration, "instrument": found.instrument, "outcome": found.agreement.outcome}
                | {"pairs": len(found.pairs), "bias_percent": whole and whole.bias, "passed_since": passed}
                | {"reasons": found.agreement.reasons, "suspended": found.suspended, "report": report}
            )
            continue
        click.echo(printable(f"{notice.word}: {notice.title}. {notice.summary}"))
        if passed:
            click.echo(printable(f"Passed since the last good check: {some(passed, 30)}"))
        click.echo(f"Next: {notice.next_step}\nReport: {report}")


@cli.command()
@config_option
@json_option
def digest(config: Path, as_json: bool) -> None:
    """Mail the managers' weekly digest now."""
    from qcdaemon.lab.outgoing.weekly_digest import send_weekly_digest

    lab = open_lab(config)
    notice = send_weekly_digest(lab, now())
    report_done(f"{notice.title}: {notice.summary}", as_json)
    deliver(lab)
