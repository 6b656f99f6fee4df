-- Every table with an `entry` column is a record: append-only, and covered by that entry of the audit trail.
-- Times are ISO 8601 in UTC. `product` and `batch` are upper-case keys.

CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL, detail TEXT NOT NULL,
    records TEXT NOT NULL,  -- hash of the rows that were added with this entry
    hash TEXT NOT NULL      -- of the previous entry's hash and all the above
);

-- Raw files, calibrations and uploads, under their SHA-256.
CREATE TABLE content (sha256 TEXT PRIMARY KEY, bytes BLOB NOT NULL);

CREATE TABLE settings (id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL, json TEXT NOT NULL);

CREATE TABLE signature (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    user TEXT NOT NULL, name TEXT NOT NULL, signed INTEGER NOT NULL, meaning TEXT NOT NULL, reason TEXT NOT NULL,
    test INTEGER REFERENCES test, revision INTEGER  -- what the signer saw
);
CREATE INDEX signature_test ON signature (test);

CREATE TABLE calibration (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    sha256 TEXT NOT NULL UNIQUE REFERENCES content, file TEXT NOT NULL, submitted_by TEXT NOT NULL
);

CREATE TABLE activation (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    name TEXT NOT NULL, digest TEXT NOT NULL REFERENCES calibration (sha256), waived INTEGER NOT NULL,
    signature INTEGER NOT NULL REFERENCES signature
);

-- Each version of each file, under each name that it had.
CREATE TABLE file (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    instrument TEXT NOT NULL, path TEXT NOT NULL, sha256 TEXT REFERENCES content,
    measurement TEXT, acquired TEXT, operator TEXT, product TEXT, batch TEXT
);
CREATE INDEX file_path ON file (path);
CREATE INDEX file_measurement ON file (measurement);

CREATE TABLE hold (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    file INTEGER NOT NULL REFERENCES file, kind TEXT NOT NULL, cause TEXT NOT NULL, product TEXT, batch TEXT
);
CREATE INDEX hold_file ON hold (file);
CREATE INDEX hold_batch ON hold (batch);

CREATE TABLE hold_end (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    hold INTEGER NOT NULL UNIQUE REFERENCES hold, why TEXT NOT NULL, signature INTEGER REFERENCES signature
);

CREATE TABLE test (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    product TEXT NOT NULL, batch TEXT NOT NULL, label TEXT NOT NULL, opened TEXT NOT NULL
);
CREATE INDEX test_batch ON test (batch, product, opened);
CREATE INDEX test_opened ON test (opened);
CREATE INDEX test_product ON test (product, opened);

-- The calibration and product settings that a test is judged by. The latest counts.
CREATE TABLE basis (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    test INTEGER NOT NULL REFERENCES test, activation INTEGER NOT NULL REFERENCES activation,
    specification TEXT NOT NULL
);
CREATE INDEX basis_test ON basis (test);

-- A measurement's place and prediction. The latest counts.
CREATE TABLE result (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    measurement TEXT NOT NULL, file INTEGER NOT NULL REFERENCES file,
    test INTEGER NOT NULL REFERENCES test, sample INTEGER NOT NULL,
    digest TEXT NOT NULL, prediction TEXT NOT NULL,
    provisional INTEGER NOT NULL  -- its processing is not the calibration's, so another version may replace it
);
CREATE INDEX result_measurement ON result (measurement);
CREATE INDEX result_test ON result (test);

CREATE TABLE invalidation (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    measurement TEXT NOT NULL UNIQUE, signature INTEGER NOT NULL REFERENCES signature
);

CREATE TABLE settlement (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    test INTEGER NOT NULL REFERENCES test, signature INTEGER NOT NULL REFERENCES signature
);
CREATE INDEX settlement_test ON settlement (test);

CREATE TABLE judgement (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    test INTEGER NOT NULL REFERENCES test, basis INTEGER NOT NULL REFERENCES basis,
    revision INTEGER NOT NULL, issued INTEGER NOT NULL,
    verdict TEXT NOT NULL, result TEXT, unit TEXT NOT NULL, spectra INTEGER NOT NULL, code TEXT NOT NULL,
    floor TEXT, standing TEXT NOT NULL, change TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE INDEX judgement_test ON judgement (test, id, verdict);

CREATE TABLE notice (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL, kind TEXT NOT NULL, detail TEXT NOT NULL,
    sha256 TEXT REFERENCES content  -- of the file that it is about
);
CREATE INDEX notice_kind ON notice (kind);

CREATE TABLE mail (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    kind TEXT NOT NULL, record INTEGER NOT NULL, message_id TEXT NOT NULL, subject TEXT NOT NULL,
    alert INTEGER NOT NULL, UNIQUE (kind, record)
);
CREATE INDEX mail_alert ON mail (id) WHERE alert;

CREATE TABLE delivery (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    mail INTEGER NOT NULL REFERENCES mail, recipients TEXT NOT NULL
);
CREATE INDEX delivery_mail ON delivery (mail);

-- Working state. These rows change, and nothing that is reported rests on them.

CREATE TABLE seen (
    folder TEXT NOT NULL, path TEXT NOT NULL, stamp INTEGER NOT NULL, passed_over TEXT, PRIMARY KEY (folder, path)
) WITHOUT ROWID;
CREATE INDEX seen_passed_over ON seen (passed_over) WHERE passed_over IS NOT NULL;

CREATE TABLE to_judge (
    product TEXT NOT NULL, batch TEXT NOT NULL, due TEXT NOT NULL, error TEXT, PRIMARY KEY (product, batch)
);
CREATE INDEX to_judge_due ON to_judge (due);

CREATE TABLE to_publish (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL, record INTEGER NOT NULL, mailed INTEGER NOT NULL, error TEXT
);

CREATE INDEX to_publish_order ON to_publish (mailed DESC, id) WHERE error IS NULL;

CREATE TABLE outbox (
    mail INTEGER PRIMARY KEY REFERENCES mail, audience TEXT NOT NULL, reached TEXT NOT NULL DEFAULT '[]',
    test INTEGER,  -- that it reports on
    attempts INTEGER NOT NULL DEFAULT 0, due TEXT NOT NULL DEFAULT '', error TEXT, message BLOB NOT NULL
);

CREATE TABLE memo (key TEXT PRIMARY KEY, value TEXT NOT NULL);
