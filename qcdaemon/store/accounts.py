"""Accounts, their sessions, and recent attempts at their passwords."""

from datetime import datetime

from qcdaemon.records.accounts import Account
from qcdaemon.store.database import Database, from_row, stamp

_CURRENT = """SELECT *, set_by_admin IS NOT NULL AS must_change_password FROM account a
              WHERE id = (SELECT max(id) FROM account WHERE user = a.user)"""


def add(db: Database, account: Account, password_hash: str) -> None:
    """As the account's latest version."""
    db.add(
        "account",
        user=account.user,
        password_hash=password_hash,
        name=account.name,
        role=account.role,
        enabled=account.enabled,
        set_by_admin=account.must_change_password or None,
    )


def every(db: Database) -> dict[str, Account]:
    return {row["user"]: from_row(Account, row) for row in db.rows(f"{_CURRENT} ORDER BY user")}


def exist(db: Database) -> bool:
    return bool(db.row("SELECT 1 FROM account LIMIT 1"))


def password_hash(db: Database, account: Account) -> str:
    return db.value("SELECT password_hash FROM account WHERE id = ?", account.id)


def begin_session(db: Database, token_hash: str, account: Account, now: datetime, oldest: datetime) -> None:
    db.run("DELETE FROM session WHERE began < ?", stamp(oldest))
    db.run("INSERT INTO session VALUES (?, ?, ?)", token_hash, account.id, stamp(now))


def end_session(db: Database, token_hash: str) -> None:
    db.run("DELETE FROM session WHERE token_hash = ?", token_hash)


def of_session(db: Database, token_hash: str, oldest: datetime) -> Account | None:
    sql = f"{_CURRENT} AND enabled AND id = (SELECT account FROM session WHERE token_hash = ? AND began >= ?)"
    row = db.row(sql, token_hash, stamp(oldest))
    return from_row(Account, row) if row else None


def attempts(db: Database, user: str, address: str, start: datetime, now: datetime) -> tuple[int, int]:
    """How many since `start`: at this user's password, and from this address."""
    db.run("DELETE FROM attempt WHERE at NOT BETWEEN ? AND ?", stamp(start), stamp(now + (now - start)))
    row = db.rows("SELECT total(user = ?), total(address = ?) FROM attempt", user, address)[0]
    return int(row[0]), int(row[1])


def add_attempt(db: Database, user: str, address: str, now: datetime) -> None:
    db.run("INSERT INTO attempt VALUES (?, ?, ?)", user, address, stamp(now))


def forget_attempts(db: Database, user: str) -> None:
    db.run("DELETE FROM attempt WHERE user = ?", user)
