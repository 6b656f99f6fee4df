"""Random lab histories against a ledger: python -m benchmarks.histories COUNT [SEED]

With --undo in place of COUNT, each of some fixes is taken out in turn, in memory, to show that the histories notice.
Reports and mails are not drawn here; tests/lab/test_histories.py plays its histories with whole ones.
"""

import logging
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from tests.support.histories.machine import Tally, play
from tests.support.histories.mail import bare_mail
from tests.support.histories.stage import Stage
from tests.support.sites import qcal

AT_ONCE = 250  # Hypothesis remembers every history of a run
MOST_FOR_A_FIX = 1000


def nothing(*_):
    return ()


# The fault that comes back, the function that prevents it, and what replaces that function.
FIXES = [
    ("a refused AAS row is forgotten", "lab.intake.reference_rows.RowImporter._mention", nothing),
    ("anyone can replace a failing AAS result", "quality.grounds.results_not_counted", nothing),
    ("an OOS is measured again as B1R", "lab.batches.evidence.Gatherer._similar_ids", nothing),
    ("an ignored trial counts for nothing", "lab.intake.spectra.mention_ignored", nothing),
    ("low spectra are reassigned away", "lab.batches.evidence.Gatherer._moved_away", nothing),
    ("low spectra with an old background count for nothing", "quality.grounds.unused_estimates", nothing),
    ("another batch's files are renamed", "lab.intake.spectra.records_another_batch", lambda *_: False),
    ("a restore forgets what came after the backup", "lab.audit.backups.carry_over", lambda *_: None),
    ("a former recipient keeps an outdated verdict", "store.outbox.told_before", nothing),
]


@contextmanager
def staged():
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1), bare_mail() as mail:
        yield Stage(Path(folder), qcal(), mail)


def first_failure(stage, tally, count, seed, shrink):
    """Play at least `count` distinct histories. Returns the error, if one fails."""
    part = 0
    while len(tally.distinct) < count:
        try:
            play(stage, tally, min(AT_ONCE, count), f"{seed} {part}", shrink)
        except Exception as error:
            return error
        part += 1
    return None


def listed(counts):
    return ", ".join(f"{name} {number}" for name, number in sorted(counts.items()))


def run(stage, count, seed):
    tally = Tally()
    start = time.process_time()
    error = first_failure(stage, tally, count, seed, shrink=True)
    seconds = time.process_time() - start
    print(f"seed {seed}: {tally.histories} histories ({len(tally.distinct)} distinct), {tally.steps.total()} steps")
    print(f"CPU: {seconds:.0f} s, {seconds / tally.histories:.3f} s a history")
    print("steps:", listed(tally.steps))
    print("verdicts at the end:", listed(tally.verdicts))
    print("histories with:", listed(tally.passes))
    if error:
        print("this history fails:", *tally.failing, sep="\n  ", flush=True)
        raise error
    print("no history fails")


def undo(stage, seed):
    missed = 0
    for fault, target, replacement in FIXES:
        tally = Tally()
        with patch(f"qcdaemon.{target}", replacement):
            error = first_failure(stage, tally, MOST_FOR_A_FIX, seed, shrink=False)
        if isinstance(error, AssertionError):
            print(f"{fault}: found in history {tally.first_failure}\n  {str(error).splitlines()[0]}", flush=True)
        elif error:
            raise error
        else:
            print(f"{fault}: NOT found in {tally.histories} histories", flush=True)
            missed += 1
    sys.exit(bool(missed))


def main(count="1000", seed="1"):
    with staged() as stage:
        if count == "--undo":
            undo(stage, seed)
        else:
            run(stage, int(count), seed)


if __name__ == "__main__":
    main(*sys.argv[1:])
