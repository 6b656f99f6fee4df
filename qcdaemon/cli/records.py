"""Commands that look after the records: doctor, audit, backup, restore, export and report."""

from __future__ import annotations

import os
from pathlib import Path

import click

from qcdaemon.cli.actions import test_option
from qcdaemon.cli.base import (
    PATH,
    awaits_review_option,
    cli,
    config_option,
    deliver,
    ever_oos_option,
    json_option,
    open_lab,
    print_json,
    print_table,
    report_done,
    verdict_option,
)
from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import now, system_user
from qcdaemon.records.words import counted, printable


@cli.command()
@click.option("--mail", is_flag=True, help="Also send a test mail to every recipient.")
@config_option
@json_option
def doctor(mail: bool, config: Path, as_json: bool) -> None:
    """Try everything that the service needs, and give the remedy for what fails."""
    from qcdaemon.service.doctor import examine

    findings = list(examine(config, now(), mail))
    for finding in findings if as_json else ():
        print_json(vars(finding))
    if not as_json:
        print_table(("", "Check"), [("OK" if f.ok else "FAILED", f"{f.check}: {f.detail}") for f in findings])
    if not all(finding.ok for finding in findings):
        raise SystemExit(1)


@cli.group()
def audit() -> None:
    """Verify or read the audit trail."""


@audit.command()
@click.option("--head", default="", help="An audit trail head from an old mail, which must be in the chain.")
@config_option
@json_option
def verify(head: str, config: Path, as_json: bool) -> None:
    """Check the chain, the records and the kept files, and work out every stored result again."""
    from qcdaemon.lab.audit import verifying

    lab = open_lab(config)
    found = verifying.verify(lab, head.strip())
    if as_json:
        print_json({"ok": not found.faults, **vars(found)})
    if found.faults:
        lines = [f"{lab.db.path} fails verification. Keep a copy of it, and tell QA.", *map(printable, found.faults)]
        raise Refusal("\n  ".join(lines))
    if not as_json:
        click.echo(
            f"All {found.entries} entries, their records, the kept files and the results agree. Head: {found.head}"
        )
    if found.earlier_rules and not as_json:
        verdicts = counted(found.earlier_rules, "verdict")
        click.echo(f"Earlier rules made {verdicts}: unchanged since they were stored, but not worked out again.")


@audit.command("list")
@click.argument("words", default="")
@config_option
@json_option
def list_entries(words: str, config: Path, as_json: bool) -> None:
    """Print the audit trail, or its entries that hold WORDS."""
    from qcdaemon.store.audit import entries

    lab = open_lab(config)
    found, zone = entries(lab.db, words)[::-1], lab.settings.site.zone
    for entry in found if as_json else ():
        print_json(vars(entry) | {"at": entry.at.isoformat()})
    if not as_json:
        rows = [
            (e.id, f"{e.at.astimezone(zone):%Y-%m-%d %H:%M:%S}", e.actor, f"{e.action}: {e.subject} {e.detail:.200}")
            for e in found
        ]
        print_table(("Entry", "When", "Who", "What"), rows)


@cli.command()
@click.argument("file", type=click.Path())
@config_option
@json_option
def backup(file: str, config: Path, as_json: bool) -> None:
    """Write a verified copy of all records, while the service runs. If FILE is a folder, the name is dated."""
    from qcdaemon.lab.audit.backups import back_up

    (Path(file) if file.endswith(("/", os.sep)) else Path(file).parent).mkdir(parents=True, exist_ok=True)
    report_done(f"Wrote and verified {back_up(open_lab(config), config, Path(file), system_user(), now())}", as_json)


@cli.command()
@click.argument("file", type=PATH)
@click.option("--replace", is_flag=True, help="Set aside the records that the site has now.")
@config_option
@json_option
def restore(file: Path, replace: bool, config: Path, as_json: bool) -> None:
    """Verify a backup and make it the site's records. Stop the service first."""
    from qcdaemon.lab.audit import restoring

    restoring.restore(file, config, system_user(), now(), replace)
    report_done(
        f"Restored {file}. The service will write the reports again, and take in newer files. "
        "No new batch can PASS until QA closes the doubt that `qcdaemon doubt list` shows.",
        as_json,
    )


@cli.command()
@click.argument("file", type=PATH)
@click.option("--product", default="")
@click.option("--batch", default="")
@verdict_option
@ever_oos_option
@awaits_review_option
@config_option
@json_option
def export(
    file: Path,
    product: str,
    batch: str,
    verdict: str | None,
    ever_oos: bool,
    awaits_review: bool,
    config: Path,
    as_json: bool,
) -> None:
    """Write the batches to a .csv or .xlsx FILE, or an auditor's bundle for one --product and --batch to a .zip."""
    from qcdaemon.formats.files import write_bytes
    from qcdaemon.lab.outgoing.describing import describe_tests
    from qcdaemon.reporting.exports import FORMATS
    from qcdaemon.store import batch_lists

    lab, form = open_lab(config), file.suffix.lower()[1:]
    if form == "zip" and product and batch:
        from qcdaemon.lab.audit.bundles import bundle

        write_bytes(file, bundle(lab, product, batch, now()))
    elif form in FORMATS:
        search = batch_lists.Search(
            product=product, verdict=verdict or "", batch=batch, ever_oos=ever_oos, awaits_review=awaits_review
        )
        lines = batch_lists.lines(lab.db, search)
        if not lines and (product or batch):
            raise Refusal("no batch matches.", hint="`qcdaemon batches` lists them.")
        write_bytes(file, FORMATS[form](describe_tests(lab, lines)))
    else:
        raise click.UsageError("FILE must end in .csv or .xlsx; or in .zip, with --product and --batch.")
    report_done(f"Wrote {file}", as_json)


@cli.command()
@click.argument("product")
@click.argument("batch")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A .pdf or .html file.")
@test_option
@click.option("--revision", type=click.IntRange(1), help="[default: the latest]")
@config_option
@json_option
def report(
    product: str, batch: str, out: Path, ordinal: int | None, revision: int | None, config: Path, as_json: bool
) -> None:
    """Write a batch's report, as it was issued, to a PDF or HTML file."""
    from qcdaemon.formats.files import write_bytes
    from qcdaemon.lab.outgoing.batch_reports import issued_report, issued_revision
    from qcdaemon.reporting.pdf import as_pdf
    from qcdaemon.store import batches

    form = out.suffix.lower()
    if form not in (".pdf", ".html"):
        raise click.UsageError("--out must end in .pdf or .html.")
    lab = open_lab(config)
    test = batches.one_test(lab.db, product, batch, ordinal)
    issued = issued_revision(lab, test.id, revision)
    page = issued_report(lab, issued, now())
    write_bytes(out, as_pdf(page) if form == ".pdf" else page)
    report_done(f"Wrote revision {issued.number} of {test.name}, {issued.judgement.verdict}, to {out}", as_json)


@cli.command("retry-mail")
@config_option
@json_option
def retry_mail(config: Path, as_json: bool) -> None:
    """Try all waiting mail now: also what the server refused for good, and after a refused login."""
    from qcdaemon.lab.outgoing.alerts import try_mail_now

    lab = open_lab(config)
    message = try_mail_now(lab, system_user(), now())
    deliver(lab)
    report_done(message, as_json)
