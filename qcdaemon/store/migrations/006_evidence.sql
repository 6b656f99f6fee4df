ALTER TABLE file ADD COLUMN recorded_as TEXT;  -- the sample name inside it, if that is another batch's
ALTER TABLE file ADD COLUMN ignored INTEGER;   -- it is kept, though its name says that it is no sample

-- Evidence that is in no batch. It counts against any batch that its name contains.
CREATE TABLE mention (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    kind TEXT NOT NULL, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL, product TEXT, text TEXT NOT NULL,
    value REAL, unit TEXT, dilution REAL, file INTEGER REFERENCES file, needs_investigation INTEGER NOT NULL,
    content TEXT
);

CREATE TABLE reference_test (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    reference INTEGER NOT NULL UNIQUE REFERENCES reference, test INTEGER NOT NULL REFERENCES test
);

-- An issued revision's report, as it was first drawn.
CREATE TABLE report (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    judgement INTEGER NOT NULL UNIQUE REFERENCES judgement, sha256 TEXT NOT NULL REFERENCES content
);

-- Ids that may hold invisible characters, which no search by their first letters would find.
CREATE INDEX test_odd_batch ON test (product, batch) WHERE batch GLOB '*[^ -~]*';
CREATE INDEX reference_odd_batch ON reference (product, batch) WHERE batch GLOB '*[^ -~]*';

-- Working state: the measurements that a folder's first scan passed over. Any others that come are kept.
CREATE TABLE old_measurement (measurement TEXT PRIMARY KEY) WITHOUT ROWID;
DELETE FROM seen WHERE passed_over IS NOT NULL;
