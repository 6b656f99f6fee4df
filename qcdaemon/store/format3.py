"""Judgements as database format 3 stored them. Records never change, so these are translated as they are read."""

import json

_USES = {"waiting for its replicates": "waiting", "not needed": "spare", "replaced by AAS": "settled"}


def judgement_json(stored: str) -> str:
    detail = json.loads(stored)
    detail["uses"] = {reading: _USES.get(use, use) for reading, use in detail["uses"].items()}
    return json.dumps(detail)


def calibration_status(sentence: str) -> str:
    """From "The calibration was overdue when the batch was judged."."""
    return sentence.split()[3] if sentence else "in_force"
