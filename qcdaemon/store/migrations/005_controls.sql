ALTER TABLE activation ADD COLUMN control_waived INTEGER;
ALTER TABLE judgement ADD COLUMN doubts TEXT;  -- the open ones' numbers, as JSON
ALTER TABLE calibration_check ADD COLUMN newest TEXT;  -- when its newest pair was measured
CREATE INDEX file_acquired ON file (acquired);
CREATE INDEX file_instrument ON file (instrument, acquired);
CREATE INDEX result_file ON result (file);

-- For each lot and calibration name, the latest counts.
CREATE TABLE control_lot (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    label TEXT NOT NULL, calibration TEXT NOT NULL, value REAL NOT NULL, unit TEXT NOT NULL, expires TEXT,
    signature INTEGER NOT NULL REFERENCES signature
);

-- The files that hold a control's spectra. `lot` is a key, and need not be registered yet.
CREATE TABLE control_file (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    file INTEGER NOT NULL UNIQUE REFERENCES file, lot TEXT NOT NULL, acquired TEXT NOT NULL
);
CREATE INDEX control_file_acquired ON control_file (acquired);

-- Each calibration predicts a control's files for itself, and so has runs of its own.
CREATE TABLE control_result (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    file INTEGER NOT NULL REFERENCES file, digest TEXT NOT NULL, prediction TEXT NOT NULL,
    provisional INTEGER NOT NULL,  -- its processing is not the calibration's, so it is in no run
    UNIQUE (file, digest)
);

CREATE TABLE control_run (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    lot INTEGER NOT NULL REFERENCES control_lot, digest TEXT NOT NULL, instrument TEXT NOT NULL, serial TEXT NOT NULL,
    started TEXT NOT NULL, ended TEXT NOT NULL, outcome TEXT NOT NULL, deviation REAL, margin REAL NOT NULL,
    hours REAL NOT NULL, measurements TEXT NOT NULL
);
CREATE INDEX control_run_digest ON control_run (digest, started);

CREATE TABLE maintenance (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    instrument TEXT NOT NULL, time TEXT NOT NULL, signature INTEGER NOT NULL REFERENCES signature
);

-- A lift has `right_from`. A calibration that was cleared at its activation has `digest`. The table `lift` has the
-- lifts of format 3, which were for every product and instrument.
CREATE TABLE suspension_end (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    failed_check INTEGER NOT NULL REFERENCES calibration_check, instrument TEXT NOT NULL, product TEXT NOT NULL,
    right_from TEXT, digest TEXT, signature INTEGER NOT NULL REFERENCES signature
);

CREATE TABLE doubt (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    test INTEGER REFERENCES test,  -- NULL after a restore: it is then on every test that is first judged
    cause TEXT NOT NULL, key TEXT NOT NULL, text TEXT NOT NULL,
    needs_investigation INTEGER NOT NULL
);
CREATE INDEX doubt_test ON doubt (test);

CREATE TABLE doubt_end (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    doubt INTEGER NOT NULL UNIQUE REFERENCES doubt, closure TEXT NOT NULL, signature INTEGER REFERENCES signature
);

-- A revision that took a verdict back to INCOMPLETE used to wait for its mail. Any that still waits goes now.
INSERT INTO to_publish (kind, record, mailed)
SELECT 'batch', j.id, 1 FROM judgement j JOIN test t ON t.id = j.test JOIN to_judge USING (product, batch)
WHERE j.verdict = 'INCOMPLETE' AND j.id = (SELECT max(id) FROM judgement WHERE test = j.test AND issued);
