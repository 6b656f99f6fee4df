ALTER TABLE activation ADD COLUMN instrument TEXT;  -- NULL in a general one, for each instrument without its own

-- Working state: each day's health, which is worked out from the stored files.
CREATE TABLE health_day (
    digest TEXT NOT NULL, instrument TEXT NOT NULL, day TEXT NOT NULL, detail TEXT NOT NULL,
    PRIMARY KEY (digest, instrument, day)
) WITHOUT ROWID;
