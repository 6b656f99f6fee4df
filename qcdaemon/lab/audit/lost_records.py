"""What a restore would lose: all that the replaced database held against a batch or an instrument."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from qcdaemon.formats.opus import read_opus
from qcdaemon.lab.calibrations.control_runs import REACH
from qcdaemon.records.accounts import Role, Signature
from qcdaemon.records.batches import Revision, Verdict
from qcdaemon.records.doubts import Closure, Mention, MentionKind
from qcdaemon.records.ids import plain_id
from qcdaemon.records.references import ReferenceState
from qcdaemon.store import (
    batches,
    checks,
    controls,
    doubts,
    files,
    lims_queue,
    mentions,
    outbox,
    queues,
    references,
    signatures,
    verifying,
)
from qcdaemon.store.database import SERVICE, Database


@dataclass(frozen=True)
class Gap:
    """What happened between the backup and the restore."""

    changed: list[tuple[str, str, str]]  # each batch whose verdict is now another: name, then, now
    told: list[str]  # who got a verdict, even if they have since left the settings


def carry_over(replaced: Database, restored: Database, now: datetime) -> Gap:
    """Inside the restored database's transaction."""
    shared = restored.last_entry() if verifying.has_hash(replaced, restored.head()) else 0
    judgements = batches.judged_after(replaced, shared)
    lost = [
        *_verdicts(replaced, judgements),
        *_passes_taken_back(replaced, judgements, shared),
        *_doubts(replaced, shared),
        *_holds(replaced, shared),
    ]
    for product, batch, text, needs_investigation in lost:
        text = f"Before a restore, {text}"
        key = f"lost {now.isoformat()} {product} {batch} {text}"  # QA may have answered the same words before
        mention = Mention(
            MentionKind.LOST_RECORD, key, plain_id(batch), product, text, needs_investigation=needs_investigation
        )
        mentions.add(restored, mention)
    for mention in (*mentions.after(replaced, shared), *_results(replaced, shared), *_spectra(replaced, shared)):
        mentions.add(restored, _with_its_file(replaced, restored, mention))
    _carry_instruments(replaced, restored, shared, now)
    if shared:  # what has been handed to the LIMS since the backup does not go again
        lims_queue.remove(restored, set(lims_queue.waiting(restored)) - set(lims_queue.waiting(replaced)))
    return Gap(_changed_verdicts(replaced, restored, judgements), outbox.told_after(replaced, shared))


# Product, batch, what was held against it, and whether that needs an investigation.
_Lost = tuple[str | None, str, str, bool]


def _verdicts(db: Database, judgements: Sequence[Revision]) -> Iterator[_Lost]:
    """Even one that was settled since, because the settlement is lost too."""
    for revision in judgements:
        verdict = revision.judgement.verdict
        if verdict is revision.floor:
            test = batches.test(db, revision.test)
            yield test.product, test.batch, f"this batch had been {verdict}.", verdict is Verdict.OOS


def _passes_taken_back(db: Database, judgements: Sequence[Revision], shared: int) -> Iterator[_Lost]:
    """By a signed action, such as reassigning or invalidating its spectra."""
    for revision in {revision.test: revision for revision in judgements}.values():
        verdict = revision.judgement.verdict
        if verdict in (Verdict.WITHDRAWN, Verdict.INCOMPLETE) and batches.had_verdict_before(
            db, revision.test, shared + 1
        ):
            test = batches.test(db, revision.test)
            yield test.product, test.batch, f"this batch had become {verdict}.", False


def _doubts(db: Database, shared: int) -> Iterator[_Lost]:
    for doubt in doubts.every(db, only_open=False):
        is_lost = doubt.entry > shared and doubt.closure is not Closure.GROUND_GONE
        if is_lost and doubt.test:
            test = batches.test(db, doubt.test)
            text = f"this batch had a doubt: {doubt.ground.text}"
            yield test.product, test.batch, text, doubt.ground.needs_investigation


def _results(db: Database, shared: int) -> Iterator[Mention]:
    """Those that are in no verdict. Each keeps its reading, so that the limits can tell whether it fails."""
    for result in references.every(db):
        if result.entry > shared and (result.test is None or result.state is not ReferenceState.ACCEPTED):
            reading = f"{result.value:g} {result.unit} at a dilution of {result.dilution:g}"
            text = f"Before a restore, {result.method_name} had given {reading}."
            key = f"lost {result.at.isoformat()} {result.product} {result.batch} {text}"
            mention = Mention(MentionKind.LOST_RECORD, key, plain_id(result.batch), result.product, text)
            yield replace(mention, value=result.value, unit=result.unit, dilution=result.dilution)


def _spectra(db: Database, shared: int) -> Iterator[Mention]:
    """Those that no verdict speaks for, such as an unfinished set. Their files may have left the export folder."""
    for number, scored in batches.scored_after(db, shared).items():
        revision = batches.latest_revision(db, number)
        if revision and revision.judgement.verdict in (Verdict.PASS, revision.floor):
            continue
        test = batches.test(db, number)
        for file in scored:
            text = f"Before a restore, this batch had {files.numbered(db, file).path}."
            yield Mention(MentionKind.SPECTRUM, f"lost {file}", plain_id(test.batch), test.product, text, file=file)


def _holds(db: Database, shared: int) -> Iterator[_Lost]:
    for hold in files.open_holds(db):
        if hold.entry > shared and hold.batch:
            yield hold.product, hold.batch, f"the held file {hold.path} named this batch.", False


def _with_its_file(replaced: Database, restored: Database, mention: Mention) -> Mention:
    if mention.file is None:
        return mention
    version = files.numbered(replaced, mention.file)
    data = replaced.content(version.sha256 or "")
    number = files.add(
        restored,
        version.instrument,
        restored.keep(data),
        read_opus(data, version.path),
        None,
        version.recorded_as,
        True,
    )
    return replace(mention, file=number, key=f"restored {number}")


def _carry_instruments(replaced: Database, restored: Database, shared: int, now: datetime) -> None:
    """A failed check suspends again. Maintenance, and a failed run, end the control's proof at their times again."""
    for check in checks.failed_after(replaced, shared):
        pairs = tuple(replace(pair, references=()) for pair in check.pairs)  # those numbers will be given again
        checks.add(restored, replace(check, pairs=pairs, earlier=()))
        starts = [failure.since for failure in check.agreement.failures]
        _queue(restored, None if None in starts or not starts else min(start for start in starts if start))
    signature = Signature(SERVICE, SERVICE, Role.VIEWER, False, now, "Carried over by a restore.")
    for instrument, time in controls.breaks_after(replaced, shared):
        controls.add_maintenance(restored, instrument, time, signatures.add(restored, signature, "ended the proof"))
        _queue(restored, time - REACH)


def _queue(db: Database, after: datetime | None) -> None:
    for number in batches.readings_measured(db, after, None):
        test = batches.test(db, number)
        queues.judge_later(db, test.product, test.batch)


def _changed_verdicts(
    replaced: Database, restored: Database, judgements: Sequence[Revision]
) -> list[tuple[str, str, str]]:
    changed = []
    for number, verdict in {revision.test: revision.judgement.verdict for revision in judgements}.items():
        test = batches.test(replaced, number)
        same = [other for other in batches.tests_of(restored, test.product, test.batch) if other.opened == test.opened]
        revision = batches.latest_revision(restored, same[0].id) if same else None
        if revision is None or revision.judgement.verdict is not verdict:
            changed.append((test.name, verdict.value, revision.judgement.verdict.value if revision else "not there"))
    return changed
