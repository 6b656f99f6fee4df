CREATE TABLE plan (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    calibration TEXT NOT NULL, purpose TEXT NOT NULL, user TEXT NOT NULL, start TEXT, instrument TEXT
);

CREATE TABLE sample_set (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    plan INTEGER NOT NULL REFERENCES plan, detail TEXT NOT NULL
);

-- The files of planned samples. A measurement's latest one says which sample it is.
CREATE TABLE standard_file (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    plan INTEGER NOT NULL REFERENCES plan, name TEXT NOT NULL, file INTEGER NOT NULL UNIQUE REFERENCES file,
    measurement TEXT NOT NULL
);
CREATE INDEX standard_file_plan ON standard_file (plan);
CREATE INDEX standard_file_measurement ON standard_file (measurement);

-- A sample's value is the mean of its rows since the last entry that has a `correction`. NULL takes it back.
CREATE TABLE standard_value (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    plan INTEGER NOT NULL REFERENCES plan, name TEXT NOT NULL, value REAL, sha256 TEXT REFERENCES content,
    correction TEXT
);
CREATE INDEX standard_value_name ON standard_value (plan, name);

CREATE TABLE standard_set_aside (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    plan INTEGER NOT NULL REFERENCES plan, name TEXT NOT NULL, measurement TEXT NOT NULL UNIQUE,
    signature INTEGER NOT NULL REFERENCES signature
);

CREATE TABLE build (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    plan INTEGER NOT NULL REFERENCES plan, user TEXT NOT NULL, recipe TEXT, include_flagged INTEGER NOT NULL,
    inputs TEXT NOT NULL  -- a hash of the standards' measurements and values at the time
);

CREATE TABLE build_end (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    build INTEGER NOT NULL UNIQUE REFERENCES build, digest TEXT REFERENCES content, error TEXT
);
