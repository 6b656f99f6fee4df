"""An AAS result as lists show it."""

from contextlib import suppress
from dataclasses import dataclass

from qcdaemon.lab.site import Lab
from qcdaemon.quality.limits import Limits, limits_of
from qcdaemon.quality.references import reference_result
from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.batches import Result
from qcdaemon.records.errors import Refusal
from qcdaemon.records.references import Reference
from qcdaemon.store import batches, references


@dataclass(frozen=True)
class ReferenceLine:
    reference: Reference
    limits: Limits | None  # its test's, or else its product's
    result: Result | None  # None if its unit does not convert to theirs
    decision: SignedAction | None

    @property
    def is_outside(self) -> bool:
        return bool(self.limits and self.result and not self.limits.contain(self.result))


def reference_line(lab: Lab, reference: Reference) -> ReferenceLine:
    specification = lab.settings.specification(reference.product)
    if reference.test:
        specification = batches.specifications_of(lab.db, [reference.test])[reference.test]
    limits = limits_of(specification) if specification else None
    result = None
    with suppress(Refusal):
        result = reference_result(reference, limits) if limits else None
    return ReferenceLine(reference, limits, result, references.decision(lab.db, reference.id))
