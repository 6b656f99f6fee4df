"""Raising doubts, and closing those whose ground is gone."""

import logging
from collections.abc import Iterable

from qcdaemon.lab.site import Lab
from qcdaemon.quality.doubts import doubt_changes
from qcdaemon.records.batches import Test
from qcdaemon.records.doubts import Closure, Doubt, Ground
from qcdaemon.store import batches, doubts

log = logging.getLogger(__name__)


def update_doubts(
    lab: Lab, test: Test, known: list[Doubt], grounds: Iterable[Ground], is_signed: bool, is_settled: bool
) -> bool:
    """Inside the caller's transaction. `known` are its doubts of the same causes. Returns whether any changed."""
    changes = doubt_changes(grounds, known, is_signed, is_settled)
    for doubt in changes.to_close:
        doubts.close(lab.db, doubt.id, Closure.GROUND_GONE)
        lab.db.audit(f"doubt {doubt.id} closed", test.name, "Its cause is gone.")
    for ground in changes.to_raise:
        number = doubts.add(lab.db, test.id, ground)
        log.warning("%s: doubt %d: %s", test.name, number, ground.text)
        lab.db.audit(f"doubt {number} raised", test.name, ground.text)
    return bool(changes.to_close or changes.to_raise)


def subject_of(lab: Lab, doubt: Doubt) -> str:
    return batches.test(lab.db, doubt.test).name if doubt.test else "every new batch"
