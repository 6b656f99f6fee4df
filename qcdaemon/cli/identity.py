"""The options that say who is acting, and why."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from qcdaemon.records.clock import now

if TYPE_CHECKING:
    from qcdaemon.lab.site import Lab
    from qcdaemon.records.batches import Signature


@dataclass(frozen=True)
class Identity:
    reason: str

    def sign(self, lab: Lab) -> Signature:
        from qcdaemon.lab.signing import unsigned

        return unsigned(self.reason, now())


def identity_options(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--reason", required=True, help="Recorded with your name and the time.")
    @functools.wraps(command)
    def with_identity(reason: str, **others: Any) -> None:
        command(identity=Identity(reason), **others)

    return with_identity
