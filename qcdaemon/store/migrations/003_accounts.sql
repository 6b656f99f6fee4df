-- Each version of each account. The latest counts.
CREATE TABLE account (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    user TEXT NOT NULL, name TEXT NOT NULL, role TEXT NOT NULL, enabled INTEGER NOT NULL, password_hash TEXT NOT NULL
);

CREATE TABLE acknowledgement (
    id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, at TEXT NOT NULL,
    mail INTEGER NOT NULL UNIQUE REFERENCES mail, signature INTEGER NOT NULL REFERENCES signature
);

CREATE TABLE session (token_hash TEXT PRIMARY KEY, account INTEGER NOT NULL REFERENCES account, began TEXT NOT NULL);

-- Passwords tried and not yet found right, by user name and by address.
CREATE TABLE attempt (user TEXT NOT NULL, address TEXT NOT NULL, at TEXT NOT NULL);
