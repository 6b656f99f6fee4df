"""The options that say who is acting, and why."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from qcdaemon.records.errors import Refusal
from qcdaemon.records.system import now

if TYPE_CHECKING:
    from qcdaemon.lab.site import Lab
    from qcdaemon.records.accounts import Signature


@dataclass(frozen=True)
class Identity:
    user: str
    reason: str

    def sign(self, lab: Lab) -> Signature:
        from qcdaemon.lab.users.signing import sign
        from qcdaemon.store import accounts

        password = ""
        if accounts.exist(lab.db):
            if not self.user:
                raise Refusal("this site has accounts, so this must be signed. Give --user NAME, and its password.")
            password = ask_password(f"Password of {self.user}")
        return sign(lab, self.user, password, self.reason, now())


def ask_password(prompt: str, twice: bool = False) -> str:
    """From the terminal, or else the next line of standard input; never an argument, which others could see."""
    if sys.stdin.isatty():
        return click.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True)
    return sys.stdin.readline().rstrip("\r\n")


def identity_options(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--reason", required=True, help="Recorded with your name and the time.")
    @click.option("--user", "signer", default="", envvar="QCDAEMON_USER", help="Who signs, once the site has accounts.")
    @functools.wraps(command)
    def with_identity(signer: str, reason: str, **others: Any) -> None:
        command(identity=Identity(signer, reason), **others)

    return with_identity
