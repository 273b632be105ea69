"""The SQLite file's format: its version, its tables, and how a file is made or refused."""

import secrets
from pathlib import Path

import apsw

from .interface import StoreError

FORMAT = 1
APPLICATION_ID = 0x666B7368  # "fksh"

# `journal` has no index: with one, each record dirties a page of its own, and a commit of 50 moves cost
# 18 µs a move instead of 2.5. A room's records are a chain instead, found from its entry in `heads`.
# `heads` is brought up to date only now and then; opening the store reads the records since `meta.indexed`.
_TABLES = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE rooms (key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, row BLOB NOT NULL,
                    ended INTEGER NOT NULL DEFAULT 0);
CREATE INDEX unended ON rooms (key) WHERE NOT ended;
CREATE TABLE journal (id INTEGER PRIMARY KEY, previous INTEGER, room INTEGER NOT NULL,
                      step INTEGER NOT NULL, record BLOB NOT NULL);
CREATE TABLE heads (room INTEGER PRIMARY KEY, last INTEGER NOT NULL, steps INTEGER NOT NULL);
CREATE TABLE endings (cursor INTEGER PRIMARY KEY AUTOINCREMENT, room INTEGER NOT NULL UNIQUE,
                      at REAL NOT NULL, tail BLOB NOT NULL);
"""


def prepare(db: apsw.Connection, path: Path, sync: str) -> None:
    """Make the tables in an empty file. A file that is not ours, or is newer, is refused untouched."""
    version, application = db.pragma("user_version"), db.pragma("application_id")
    empty = not db.execute("SELECT count(*) FROM sqlite_schema").get
    if not empty and application != APPLICATION_ID:
        raise StoreError(f"{path} is a database, but not fkshard's")
    if version > FORMAT:
        raise StoreError(
            f"{path} has format version {version}, from a newer fkshard; this one reads up to {FORMAT}. "
            "Upgrade fkshard, or use another data folder"
        )
    db.pragma("journal_mode", "wal")
    db.pragma("synchronous", sync)
    if empty:
        with db:
            db.execute(_TABLES)
            db.execute(f"PRAGMA user_version = {FORMAT}; PRAGMA application_id = {APPLICATION_ID}")
            meta: dict[str, int | str] = {"term": 0, "indexed": 0, "hash_seed": 1 + secrets.randbits(31)}
            meta |= {name: secrets.token_hex(32) for name in ("secret", "token_secret", "admin_token")}
            db.executemany("INSERT INTO meta VALUES (?, ?)", meta.items())
