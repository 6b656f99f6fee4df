-- Working state: the files of the scheduled backups' `parts` folder. Each holds the rows after the one before it,
-- up to `mark`, which has the last rowid of each table.
CREATE TABLE backup_part (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, mark TEXT NOT NULL, size INTEGER NOT NULL, sha256 TEXT NOT NULL,
    checked TEXT NOT NULL
);

ALTER TABLE outbox ADD COLUMN parked TEXT;  -- what the server refused for good: 'address' or 'message'
CREATE INDEX outbox_order ON outbox (attempts > 0, audience = 'reports', mail) WHERE parked IS NULL;
CREATE INDEX outbox_parked ON outbox (parked, error) WHERE parked IS NOT NULL;
CREATE INDEX outbox_test ON outbox (test);

ALTER TABLE to_publish ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
DROP INDEX to_publish_order;
CREATE INDEX to_publish_order ON to_publish (mailed DESC, urgent DESC, id) WHERE error IS NULL;
