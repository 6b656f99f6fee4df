"""Deciding where a stored measurement belongs: in a batch, among the controls, or on hold."""

from collections.abc import Sequence
from datetime import datetime

from qcdaemon.formats.names import names_an_instrument_test, planned_id
from qcdaemon.formats.opus import without_counter
from qcdaemon.lab.batches.scoring import Placement, StoredFile, TestFinder, score, stored_file, suits
from qcdaemon.lab.intake.controls import process_controls
from qcdaemon.lab.intake.holds import end_holds, held_files, hold_file, mention_ignored
from qcdaemon.lab.intake.standards import place_standard
from qcdaemon.lab.site import Lab
from qcdaemon.records.batches import FileVersion, HoldKind, Place, SampleName
from qcdaemon.records.controls import CONTROL
from qcdaemon.records.errors import Refusal
from qcdaemon.records.plans import STANDARD
from qcdaemon.records.spectra import id_key
from qcdaemon.store import batches, controls, files

_AT_ONCE = 200


def place(lab: Lab, stored: Sequence[StoredFile]) -> None:
    """Inside the caller's transaction. Files are scored together, for speed."""
    finder = TestFinder(lab)
    unscored: dict[str, Placement] = {}  # by measurement
    for file in stored:
        if file.measurement in unscored:  # this version must see where the earlier one went
            score(lab, list(unscored.values()))
            unscored.clear()
        if placement := _place(lab, finder, file):
            unscored[file.measurement] = placement
    score(lab, list(unscored.values()))
    if times := [
        file.spectrum.acquired for file in stored if file.name and file.name.is_control and file.spectrum.acquired
    ]:
        process_controls(lab, min(times), max(times))


def retry_held(lab: Lab, now: datetime) -> None:
    """Try again the files that a change of settings or calibration may have fixed."""
    fixable = [hold for hold in held_files(lab) if hold.kind in (HoldKind.NAME, HoldKind.CALIBRATION, HoldKind.TIME)]
    for start in range(0, len(fixable), _AT_ONCE):
        with lab.db.transaction(now):
            stored = []
            for hold in fixable[start : start + _AT_ONCE]:
                instrument = lab.settings.instrument_named(hold.instrument)
                still_open = files.holds_on_file(lab.db, hold.file)
                is_test = hold.kind is HoldKind.NAME and names_an_instrument_test(without_counter(hold.path))
                if is_test or (instrument and instrument.ignores(hold.path)):
                    end_holds(lab, still_open, "its name is passed over")
                    mention_ignored(lab, hold.file, hold.path)
                elif still_open and not planned_id(without_counter(hold.path)):  # no later plan is meant for it
                    stored.append(stored_file(lab, files.numbered(lab.db, hold.file)))
            place(lab, sorted(stored, key=lambda file: file.spectrum.acquired or now))
            if lab.db.has_unsealed_rows:
                lab.db.audit("held files tried again", "held files", [file.path for file in stored])


def _place(lab: Lab, finder: TestFinder, file: StoredFile) -> Placement | None:
    """Returns what is to be scored, if anything is."""
    versions = files.versions(lab.db, file.measurement)
    if len(versions) == 1:  # the usual case
        return _place_new(lab, finder, file)
    current = batches.place_of(lab.db, file.measurement)
    if file.name and (other := _other_name(lab, file.name, _earlier_names(lab, file, versions, current))):
        cause = (
            f"This measurement is also filed under {other.text}. Have it reassigned to the batch that it belongs to."
        )
        hold_file(lab, file.id, file.path, HoldKind.CONFLICT, cause, [file.name, other])
        return None
    if current is None:
        return _place_new(lab, finder, file)
    _end_holds_on(lab, file)
    test = batches.test(lab.db, current.test)
    if current.provisional and suits(lab, file, test):
        return Placement(file, test, current.sample)
    return None  # a copy is never another replicate


def _place_new(lab: Lab, finder: TestFinder, file: StoredFile) -> Placement | None:
    name = file.name
    acquired = file.spectrum.acquired
    assert acquired
    if lab.is_before_since(file.instrument, acquired):
        cause = (
            f"It is new, but was measured on {acquired.date()}, before the since setting. If the instrument's clock is "
            "wrong, fix it and measure again; "
            "if the file is old, have it dismissed or change that setting."
        )
        hold_file(lab, file.id, file.path, HoldKind.TIME, cause, [name] if name else [])
        return None
    if name is None:
        cause = f"Its name does not fit the pattern {file.instrument.names}. Rename the file."
        hold_file(lab, file.id, file.path, HoldKind.NAME, cause, [])
        return None
    if name.is_control and files.numbered(lab.db, file.id).recorded_as:
        cause = (
            f'It was measured as "{file.spectrum.sample_name}", so it is no control. Reassign it, or have it dismissed.'
        )
        hold_file(lab, file.id, file.path, HoldKind.CONFLICT, cause, [name])
        return None
    if name.is_control:
        controls.add_file(lab.db, file.id, id_key(name.batch), acquired)
        _end_holds_on(lab, file)
        return None
    if name.is_standard:
        if place_standard(lab, file, name):
            _end_holds_on(lab, file)
        return None
    if not lab.settings.specification(name.product):
        codes = ", ".join(product.code for product in lab.settings.product)
        cause = f'"{name.product}" is not a product here ({codes}). Rename the file, or add the product.'
        hold_file(lab, file.id, file.path, HoldKind.NAME, cause, [name])
        return None
    try:
        test = finder.test_for(name, file)
    except Refusal as refusal:
        hold_file(lab, file.id, file.path, HoldKind.CALIBRATION, refusal.sentence, [name])
        return None
    _end_holds_on(lab, file)
    return Placement(file, test, name.sample)


def _earlier_names(
    lab: Lab, file: StoredFile, versions: Sequence[FileVersion], current: Place | None
) -> list[SampleName]:
    """Until a measurement is placed, a name with an unknown product does not count: renaming is how that is fixed."""
    names = []
    for version in versions:
        if version.id >= file.id or not version.product or not version.batch:
            continue
        if current or version.product in (CONTROL, STANDARD) or lab.settings.specification(version.product):
            names.append(SampleName(version.product, version.batch, 1))
    if current:
        test = batches.test(lab.db, current.test)
        names.append(SampleName(test.product, test.batch, 1))
    return names


def _other_name(lab: Lab, name: SampleName, earlier: Sequence[SampleName]) -> SampleName | None:
    """The latest of the earlier names, if none of them is this batch's."""
    if name.is_control or name.is_standard:
        is_known = any(name.is_same_kind(other) for other in earlier)
    elif lab.settings.specification(name.product):
        is_known = any(other.key == name.key for other in earlier)
    else:  # as in "Copy of DROPS_B1_1", where only the batch can be compared
        is_known = any(other.batch == id_key(name.batch) for other in earlier)
    return earlier[-1] if earlier and not is_known else None


def _end_holds_on(lab: Lab, file: StoredFile) -> None:
    """Only a person can end a conflict."""
    holds = files.holds_on_measurement(lab.db, file.measurement)
    end_holds(lab, [hold for hold in holds if hold.kind is not HoldKind.CONFLICT], "the measurement was placed")
