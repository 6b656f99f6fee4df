"""A site's method validations: adding one, signing it, and its report."""

from qcdaemon.lab.calibrations.validating import Inputs, validate
from qcdaemon.lab.site import Lab
from qcdaemon.lab.users.permissions import Permission, require
from qcdaemon.records.accounts import Signature
from qcdaemon.records.errors import Refusal
from qcdaemon.records.method_validations import Criteria, StoredValidation
from qcdaemon.reporting.method_validation import render_method_validation
from qcdaemon.store import calibrations, method_validations, plans, signatures


def add_validation(lab: Lab, digest: str, inputs: Inputs, criteria: Criteria, signature: Signature) -> StoredValidation:
    """It is worked out here, with the site's own copy of the calibration, and is kept whether it passes or not."""
    require(signature, Permission.SUBMIT_CALIBRATION)
    if calibrations.submitter(lab.db, digest) is None and plans.plan_that_built(lab.db, digest) is None:
        raise Refusal("this site does not have that calibration. Submit it first.", hint="Use `qcdaemon submit`.")
    result = validate(lab.calibration(digest), inputs, criteria, signature.name, signature.at)
    if result.simulated and not lab.settings.site.simulated:
        raise Refusal(
            "it is simulated, and is only for a practice site.", hint="That has `simulated = true` under [site]."
        )
    report = render_method_validation(result, lab.letterhead()).encode()
    with lab.db.transaction(signature.at):
        signed = signatures.add(lab.db, signature, f"added a method validation of calibration {digest[:12]}")
        number = method_validations.add(lab.db, result, report, inputs.files, signed)
        detail = {"digest": digest, "outcome": result.outcome, "reason": signature.reason}
        lab.db.audit("method validation added", f"method validation {number}", detail, signature.user)
    return method_validations.numbered(lab.db, number)


def sign_validation(lab: Lab, number: int, signature: Signature) -> StoredValidation:
    """One that did not pass can be signed too, as read. It supplies nothing."""
    require(signature, Permission.APPROVE)
    with lab.db.transaction(signature.at):
        found = method_validations.numbered(lab.db, number)
        if found.signed:
            raise Refusal(f"{found.signed.name} has already signed method validation {number}.")
        if signature.signed and found.added.user == signature.user:
            raise Refusal("one person adds a method validation, and another signs it.")
        outcome = found.result.outcome
        signed = signatures.add(lab.db, signature, f"signed method validation {number} as {outcome}")
        method_validations.add_approval(lab.db, number, signed)
        detail = {"digest": found.result.digest, "outcome": outcome, "report": found.report, "reason": signature.reason}
        lab.db.audit("method validation signed", f"method validation {number}", detail, signature.user)
    return method_validations.numbered(lab.db, number)


def signed_message(validation: StoredValidation) -> str:
    start = f"Method validation {validation.id} is signed as {validation.result.outcome}."
    if validation.result.passed:
        return f"{start} Its samples now count as challenge samples."
    return f"{start} It supplies no challenge samples."


def validation_report(lab: Lab, validation: StoredValidation) -> bytes:
    """As it was added; once it is signed, the same stored figures with the signature."""
    if validation.signed is None:
        return lab.db.content(validation.report)
    return render_method_validation(validation.result, lab.letterhead(), validation).encode()
