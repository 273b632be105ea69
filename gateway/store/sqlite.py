"""The store in one SQLite file. It works on the caller's thread: at a few µs a record, handing commits
to another would cost more than it saves."""

import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import apsw
import msgspec

from . import schema
from .checkpoints import Checkpoints
from .interface import (
    Change,
    Commit,
    Drop,
    Expire,
    Finish,
    Heard,
    ListEnded,
    Opened,
    Query,
    ReadEnded,
    ReadJournal,
    RoomRow,
    Save,
    StoreError,
    Truncate,
)

INDEX_EVERY = 50_000
LISTING_DEPTH = 100_000

# `previous < id` ends the walk even in a damaged chain.
_CHAIN = """
WITH RECURSIVE chain (id, previous, step, record) AS (
    SELECT id, previous, step, record FROM journal WHERE id = :last AND room = :room
    UNION ALL
    SELECT j.id, j.previous, j.step, j.record FROM journal j, chain
    WHERE j.id = chain.previous AND j.id < chain.id AND j.room = :room
)"""
_SAVE = "INSERT INTO rooms VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET row = ?3, ended = ?4"
_encode = msgspec.msgpack.Encoder().encode
_decode_row = msgspec.msgpack.Decoder(RoomRow).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, TypeError)

Head = tuple[int | None, int]
"""A room's latest record, and how many it has had."""

log = logging.getLogger("fkshard.store")


class SqliteStore:
    def __init__(self, path: Path, sync: str = "normal") -> None:
        self._path = path
        self._sync = sync
        self._heads: dict[int, Head] = {}
        self._last = 0
        self._indexed = 0

    def open(self) -> Opened:
        try:
            if not self._path.exists():  # it holds secrets, and SQLite gives its other files the same mode
                os.close(os.open(self._path, os.O_CREAT, 0o600))
            self._db = apsw.Connection(str(self._path))
            try:
                self._db.set_busy_timeout(200)
                schema.prepare(self._db, self._path, self._sync)
                with self._db:
                    opened = self._load()
            except BaseException:
                self._db.close()
                raise
        except (apsw.Error, OSError) as error:
            raise StoreError(f"{self._path} cannot be opened: {error}") from None
        self._checkpoints = Checkpoints(self._path)
        self._db.set_wal_hook(self._checkpoints.on_commit)
        return opened

    def close(self) -> None:
        self._checkpoints.close()
        self._db.close()

    def _load(self) -> Opened:
        db = self._db
        db.execute("UPDATE meta SET value = value + 1 WHERE name = 'term'")
        meta: dict[Any, Any] = dict(db.execute("SELECT name, value FROM meta"))
        db.execute(
            "REPLACE INTO heads SELECT room, max(id), step + 1 FROM journal WHERE id > ? GROUP BY room",
            (meta["indexed"],),
        )
        self._last = self._indexed = max(db.execute("SELECT max(id) FROM journal").get or 0, meta["indexed"])
        self._set("indexed", self._last)
        rooms = []
        for key, id, blob in db.execute("SELECT key, id, row FROM rooms WHERE NOT ended").fetchall():
            try:
                row = _decode_row(blob)  # type: ignore[arg-type]
            except _UNREADABLE as error:
                log.error("room %s is left out: its entry in the store is damaged (%s)", id, error)
                continue
            head = self._heads[row.key] = self._stored_head(key)  # type: ignore[arg-type]
            rooms.append((row, head[1]))
        return Opened(
            term=meta["term"],
            secret=meta["secret"],
            token_secret=meta["token_secret"],
            admin_token=meta["admin_token"],
            hash_seed=meta["hash_seed"],
            next_key=(db.execute("SELECT max(key) FROM rooms").get or 0) + 1,
            rooms=rooms,
            heard=msgspec.msgpack.decode(meta.get("heard", b"\x80"), type=dict[int, float]),
        )

    def _set(self, name: str, value: int | bytes) -> None:
        self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))

    def _stored_head(self, key: int) -> Head:
        return self._db.execute("SELECT last, steps FROM heads WHERE room = ?", (key,)).get or (None, 0)

    def commit(self, commit: Commit, done: Callable[[Exception | None], None]) -> None:
        db = self._db
        heads: dict[int, Head] = {}
        with self._checkpoints.writing:
            try:
                db.execute("BEGIN IMMEDIATE")
                last = self._append(commit.records, heads)
                for change in commit.changes:
                    self._apply(change, heads)
                indexing = last - self._indexed >= INDEX_EVERY
                if indexing:
                    self._index(self._heads | heads, last)
                db.execute("COMMIT")
            except apsw.Error as error:
                failure: Exception | None = error
                with contextlib.suppress(apsw.Error):  # a full disk has rolled back already
                    db.execute("ROLLBACK")
                self._checkpoints.request()  # the log's own space can then be used again
            else:
                failure, self._last = None, last
                self._indexed = last if indexing else self._indexed
                self._heads.update(heads)
                for change in commit.changes:
                    if isinstance(change, Finish):
                        self._heads.pop(change.row.key, None)
        done(failure)

    def _append(self, records: list[tuple[int, int, bytes]], heads: dict[int, Head]) -> int:
        last, known, rows = self._last, self._heads, []
        for room, step, record in records:
            previous, steps = heads.get(room) or known.get(room) or self._stored_head(room)
            if step >= steps:  # else this commit is a repeat
                last += 1
                rows.append((last, previous, room, step, record))
                heads[room] = last, step + 1
        if rows:
            self._db.executemany("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", rows)
        return last

    def _index(self, heads: dict[int, Head], last: int) -> None:
        changed = [(room, *head) for room, head in heads.items() if (head[0] or 0) > self._indexed]
        self._db.executemany("INSERT OR REPLACE INTO heads VALUES (?, ?, ?)", changed)
        self._set("indexed", last)

    def _apply(self, change: Change, heads: dict[int, Head]) -> None:
        db = self._db
        match change:
            case Save(row):
                db.execute(_SAVE, (row.key, row.id, _encode(row), 0))
            case Finish(row, tail, at):
                db.execute(_SAVE, (row.key, row.id, _encode(row), 1))
                db.execute("INSERT OR IGNORE INTO endings VALUES (NULL, ?, ?, ?)", (row.key, at, tail))
                last, steps = heads.get(row.key) or self._head(row.key)
                if last is not None:
                    db.execute("INSERT OR REPLACE INTO heads VALUES (?, ?, ?)", (row.key, last, steps))
            case Truncate(key, step):
                self._delete_records(key, heads.get(key) or self._head(key), step)
            case Drop(key):
                db.execute("DELETE FROM rooms WHERE key = ?", (key,))
            case Heard(shards):
                self._set("heard", _encode(shards))
            case Expire(before, most):
                self._expire(before, most)

    def _head(self, key: int) -> Head:
        return self._heads.get(key) or self._stored_head(key)

    def _delete_records(self, key: int, head: Head, before: int) -> None:
        self._db.execute(
            f"{_CHAIN} DELETE FROM journal WHERE id IN (SELECT id FROM chain WHERE step < :before)",
            {"last": head[0], "room": key, "before": before},
        )

    def _expire(self, before: float, most: int) -> None:
        oldest: list[Any] = self._db.execute(
            "SELECT room FROM (SELECT room, at FROM endings ORDER BY cursor LIMIT ?) WHERE at < ?",
            (most, before),
        ).fetchall()
        for (key,) in oldest:
            head = self._stored_head(key)
            self._delete_records(key, head, head[1])
            for table, column in (("heads", "room"), ("endings", "room"), ("rooms", "key")):
                self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (key,))

    def read(self, query: Query, done: Callable[[Any], None]) -> None:
        try:
            found = self._read(query)
        except (apsw.Error, *_UNREADABLE) as error:
            found = error
        done(found)

    def _read(self, query: Query) -> object:
        rows: Any
        match query:
            case ReadJournal(key):
                sql = f"{_CHAIN} SELECT CAST(record AS BLOB) FROM chain"
                rows = self._db.execute(sql, {"last": self._head(key)[0], "room": key}).fetchall()
                return [record for (record,) in reversed(rows)]
            case ReadEnded(id):
                sql = "SELECT row, tail FROM rooms JOIN endings ON room = key WHERE id = ?"
                rows = self._db.execute(sql, (id,)).fetchall()
                return (_decode_row(rows[0][0]), rows[0][1]) if rows else None
            case ListEnded(player, most):
                # The search for the id's bytes spares decoding the rows that cannot match.
                sql = """SELECT row FROM (SELECT cursor, room FROM endings ORDER BY cursor DESC LIMIT ?)
                         JOIN rooms ON key = room WHERE instr(row, ?) ORDER BY cursor DESC LIMIT ?"""
                rows = self._db.execute(sql, (LISTING_DEPTH, _encode(player or "id"), most)).fetchall()
                found = [_decode_row(row) for (row,) in rows]
                return [r for r in found if player is None or player in (s.player for s in r.seats)]
