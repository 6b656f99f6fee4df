"""Control runs and maintenance, for testing the rules without a site. Times are in hours."""

from datetime import timedelta

from qcdaemon.quality.controls import Timeline, outcome_of
from qcdaemon.records.accounts import SignedAction
from qcdaemon.records.controls import Maintenance, Run
from tests.support.checks import MARGIN
from tests.support.evidence import START


def at(hour):
    return START + timedelta(hours=hour)


def run(hour, deviation=0.0, number=1, lot="L1", hours=12, invalidated=False):
    """With no deviation it is flagged, and beyond 2% it has failed."""
    outcome = outcome_of(deviation, MARGIN)
    ended = at(hour + 0.1)
    return Run(number, lot, "", "ftir", "1001", at(hour), ended, outcome, deviation, MARGIN, hours, (), invalidated)


def maintenance(hour, number=1):
    return Maintenance(number, "ftir", at(hour), SignedAction("qa", "QA", True, at(hour), "a repair", "", None))


def timeline(*events):
    return Timeline([e for e in events if isinstance(e, Run)], [e for e in events if isinstance(e, Maintenance)])
