CREATE TABLE upload (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    sha256 TEXT NOT NULL REFERENCES content, file TEXT NOT NULL, user TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE INDEX upload_sha256 ON upload (sha256);

CREATE TABLE reference (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    sha256 TEXT NOT NULL REFERENCES content, line INTEGER NOT NULL,
    product TEXT NOT NULL, batch TEXT NOT NULL, sample INTEGER,
    value REAL NOT NULL, unit TEXT NOT NULL, dilution REAL NOT NULL, uncertainty REAL, day TEXT,
    correction TEXT NOT NULL, doubt TEXT NOT NULL
);
CREATE INDEX reference_batch ON reference (batch, product);

-- What later became of a reference: accepted after a hold, rejected, or superseded. The latest counts.
CREATE TABLE reference_state (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    reference INTEGER NOT NULL REFERENCES reference, state TEXT NOT NULL, signature INTEGER REFERENCES signature
);
CREATE INDEX reference_state_reference ON reference_state (reference);

CREATE TABLE calibration_check (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    digest TEXT NOT NULL, instrument TEXT NOT NULL, outcome TEXT NOT NULL, conclusive INTEGER NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX calibration_check_digest ON calibration_check (digest, conclusive, instrument, outcome, at);

CREATE TABLE lift (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    failed_check INTEGER NOT NULL UNIQUE REFERENCES calibration_check, signature INTEGER NOT NULL REFERENCES signature
);

-- The scheduled jobs that have been done, by the local date on which each was due.
CREATE TABLE period (job TEXT NOT NULL, day TEXT NOT NULL, PRIMARY KEY (job, day));
