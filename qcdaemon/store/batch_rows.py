"""Every stored row about one batch."""

import json
from typing import Any

from qcdaemon.store.database import Database

_TESTS = "SELECT id FROM test WHERE batch = :batch AND product = :product"
_MEASUREMENTS = f"SELECT measurement FROM result WHERE test IN ({_TESTS})"
_NAMED = "SELECT file FROM hold WHERE batch = :batch AND coalesce(product, :product) = :product"
_DOUBTS = f"""SELECT id FROM doubt WHERE test IN ({_TESTS})
              UNION SELECT value FROM judgement j, json_each(j.doubts) WHERE j.test IN ({_TESTS})"""
# The runs that vouched for the batch, and those that put a doubt on it.
_RUNS = f"""SELECT json_extract(p.value, '$.run') FROM judgement j, json_each(j.detail, '$.proofs') p
            WHERE j.test IN ({_TESTS})
            UNION SELECT r.id FROM control_run r JOIN doubt d ON d.key = 'run ' || r.id WHERE d.id IN ({_DOUBTS})"""
_CONTROLS = f"SELECT m.value FROM control_run r, json_each(r.measurements) m WHERE r.id IN ({_RUNS})"
_LOTS = f"FROM control_lot WHERE id IN (SELECT lot FROM control_run WHERE id IN ({_RUNS}))"
_KEYS = f"SELECT key FROM doubt WHERE id IN ({_DOUBTS})"
_ELSEWHERE = f"SELECT substr(key, 11) FROM doubt WHERE cause = 'estimate_elsewhere' AND id IN ({_DOUBTS})"
_FILES = (
    f"SELECT id FROM file WHERE measurement IN ({_MEASUREMENTS} UNION {_CONTROLS} UNION {_ELSEWHERE}) UNION {_NAMED}"
)
_REFERENCES = "FROM reference WHERE batch = :batch AND product = :product"
_ACTIVATIONS = f"FROM activation WHERE id IN (SELECT activation FROM basis WHERE test IN ({_TESTS}))"
_VALIDATIONS = f"SELECT id FROM method_validation WHERE digest IN (SELECT digest {_ACTIVATIONS})"
_MAILS = f"SELECT id FROM mail WHERE kind = 'batch' AND record IN (SELECT id FROM judgement WHERE test IN ({_TESTS}))"
_CONDITIONS = {
    "test": f"id IN ({_TESTS})",
    **dict.fromkeys(("basis", "judgement", "settlement", "reference_test"), f"test IN ({_TESTS})"),
    **dict.fromkeys(("result", "invalidation"), f"measurement IN ({_MEASUREMENTS} UNION {_CONTROLS})"),
    "doubt": f"id IN ({_DOUBTS})",
    "mention": f"'mention ' || id IN ({_KEYS})",
    "doubt_end": f"doubt IN ({_DOUBTS})",
    "control_run": f"id IN ({_RUNS})",
    "control_lot": f"id IN (SELECT id {_LOTS})",
    "control_result": f"file IN ({_FILES})",
    "maintenance": f"'maintenance ' || id IN ({_KEYS})",
    "calibration_check": f"'check ' || id IN ({_KEYS})",
    "file": f"id IN ({_FILES})",
    "hold": f"file IN ({_FILES})",
    "hold_end": f"hold IN (SELECT id FROM hold WHERE file IN ({_FILES}))",
    "reference": f"id IN (SELECT id {_REFERENCES})",
    "reference_state": f"reference IN (SELECT id {_REFERENCES})",
    "upload": f"sha256 IN (SELECT sha256 {_REFERENCES})",
    "activation": f"id IN (SELECT id {_ACTIVATIONS})",
    "method_validation": f"id IN ({_VALIDATIONS})",
    **dict.fromkeys(("method_validation_file", "method_validation_approval"), f"validation IN ({_VALIDATIONS})"),
    "signature": f"""test IN ({_TESTS}) OR id IN (SELECT signature {_ACTIVATIONS} UNION SELECT signature {_LOTS}
                     UNION SELECT signature FROM invalidation WHERE measurement IN ({_CONTROLS})
                     UNION SELECT signature FROM method_validation WHERE id IN ({_VALIDATIONS})
                     UNION SELECT signature FROM method_validation_approval WHERE validation IN ({_VALIDATIONS})
                     UNION SELECT signature FROM maintenance WHERE 'maintenance ' || id IN ({_KEYS})
                     UNION SELECT signature FROM hold_end WHERE hold IN (SELECT id FROM hold WHERE file IN ({_FILES}))
                     UNION SELECT signature FROM reference_state WHERE reference IN (SELECT id {_REFERENCES}))""",
    "mail": f"id IN ({_MAILS})",
    "delivery": f"mail IN ({_MAILS})",
}


def rows_about(db: Database, product: str, batch: str) -> dict[str, list[dict[str, Any]]]:
    names = {"product": product, "batch": batch}
    found = {
        table: [
            dict(row) for row in db.connection.execute(f"SELECT * FROM {table} WHERE {condition} ORDER BY id", names)
        ]
        for table, condition in _CONDITIONS.items()
    }
    entries = json.dumps([row["entry"] for rows in found.values() for row in rows])
    sql = "SELECT * FROM audit WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    return found | {"audit": [dict(row) for row in db.rows(sql, entries)]}
