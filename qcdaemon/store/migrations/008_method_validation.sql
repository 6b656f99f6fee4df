-- `signature` is of the person who added it. `detail` has its criteria, figures and predictions, as JSON.
CREATE TABLE method_validation (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    digest TEXT NOT NULL REFERENCES content, report TEXT NOT NULL REFERENCES content, detail TEXT NOT NULL,
    signature INTEGER NOT NULL REFERENCES signature
);
CREATE INDEX method_validation_digest ON method_validation (digest);

-- Its inputs. The first is the reference table.
CREATE TABLE method_validation_file (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    validation INTEGER NOT NULL REFERENCES method_validation, name TEXT NOT NULL,
    sha256 TEXT NOT NULL REFERENCES content
);

CREATE TABLE method_validation_approval (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    validation INTEGER NOT NULL UNIQUE REFERENCES method_validation, signature INTEGER NOT NULL REFERENCES signature
);
