"""The user command."""

from __future__ import annotations

from pathlib import Path

import click

from qcdaemon.cli.base import cli, config_option, deliver, json_option, open_lab, print_json, print_table, report_done
from qcdaemon.cli.identity import Identity, ask_password, identity_options
from qcdaemon.records.accounts import Role
from qcdaemon.records.system import now

ROLES = click.Choice([role.value for role in Role], case_sensitive=False)


@cli.group()
def user() -> None:
    """Add, change and list accounts. The first must be an admin; from then on, actions are signed.

    Passwords are asked for, or read from standard input a line each: the signer's, then any new one.
    """


@user.command()
@click.argument("name")
@click.option("--role", required=True, type=ROLES)
@click.option("--full-name", default="", help="As signatures show it.")
@click.option("--recover", is_flag=True, help="When no admin can sign: needs no password, and raises an alert.")
@identity_options
@config_option
@json_option
def add(name: str, role: str, full_name: str, recover: bool, identity: Identity, config: Path, as_json: bool) -> None:
    """Add an account. On standard input, the signer's password comes first, then the new one."""
    from qcdaemon.lab.users.accounts import add_account
    from qcdaemon.lab.users.signing import unsigned

    lab = open_lab(config)
    signature = unsigned(identity.reason, now()) if recover else identity.sign(lab)
    add_account(lab, name, full_name, Role(role), ask_password(f"New password for {name}", twice=True), signature)
    next_step = f" Before signing, they must run `qcdaemon user password --user {name}`." if signature.signed else ""
    report_done(f"Added {name} as {role}.{next_step}", as_json)
    deliver(lab)


@user.command()
@click.argument("name")
@click.option("--role", type=ROLES)
@click.option("--enable/--disable", "enabled", default=None)
@click.option("--password", "renew", is_flag=True, help="Ask for a new password.")
@identity_options
@config_option
@json_option
def change(
    name: str, role: str | None, enabled: bool | None, renew: bool, identity: Identity, config: Path, as_json: bool
) -> None:
    """Change an account's role, state or password. This signs it out."""
    from qcdaemon.lab.users.accounts import change_account, changes_text

    lab = open_lab(config)
    signature = identity.sign(lab)
    password = ask_password(f"New password for {name}", twice=True) if renew else None
    changes = change_account(lab, name, signature, Role(role) if role else None, enabled, password)
    report_done(changes_text(name, changes), as_json)


@user.command("password")
@click.option("--user", "name", required=True, envvar="QCDAEMON_USER", help="Whose password.")
@config_option
@json_option
def change_password(name: str, config: Path, as_json: bool) -> None:
    """Choose your own password. On standard input, the old one comes first, then the new."""
    from qcdaemon.lab.users.accounts import change_own_password

    lab = open_lab(config)
    old = ask_password(f"Password of {name}")
    change_own_password(lab, name, old, ask_password("New password", twice=True), now())
    report_done("Your password is changed.", as_json)


@user.command("list")
@config_option
@json_option
def list_users(config: Path, as_json: bool) -> None:
    """List the accounts."""
    from qcdaemon.store import accounts

    rows = [(a.user, a.name, a.role, a.enabled) for a in accounts.every(open_lab(config).db).values()]
    for row in rows if as_json else ():
        print_json(dict(zip(("user", "name", "role", "enabled"), row, strict=True)))
    if not as_json:
        print_table(("User", "Name", "Role", "Enabled"), rows)
