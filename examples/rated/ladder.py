"""A back end that starts rated matches, and rates each exactly once, whatever is killed and when.

python ladder.py match MATCH_ID PLAYER PLAYER
python ladder.py record
python ladder.py table
"""

import argparse
import sqlite3
import sys
import time

from fkshard.admin import Admin, AdminError, RoomResult

SCHEMA = """
CREATE TABLE IF NOT EXISTS ratings (player TEXT PRIMARY KEY, rating REAL NOT NULL, games INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS matches (room TEXT PRIMARY KEY, outcome TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY CHECK (one = 1), cursor INTEGER NOT NULL);
INSERT OR IGNORE INTO progress VALUES (1, 0);
"""
PASSING = ("unreachable", "unavailable")
"""The codes of errors after which the same call is simply made again."""


def start_match(admin: Admin, match: str, players: list[str]) -> str:
    """The match's id is the room's, so asking again cannot start a second room."""
    for _ in range(60):
        try:
            return admin.create("duel", players, id=match)
        except AdminError as error:
            if error.code not in PASSING:
                raise
            time.sleep(0.5)
    return admin.create("duel", players, id=match)


def record(db: sqlite3.Connection, result: RoomResult) -> None:
    """One transaction moves the ratings and the cursor, so a crash keeps both or neither."""
    with db:
        db.execute("UPDATE progress SET cursor = ?", (result.cursor,))
        if result.game != "duel":
            return
        is_new = db.execute("INSERT OR IGNORE INTO matches VALUES (?, ?)", (result.room, result.outcome))
        if is_new.rowcount and result.outcome == "finished":
            rate(db, result.players, result.result["winner"])


def rate(db: sqlite3.Connection, players: list[str | None], winner: int | None) -> None:
    """Elo, from 1500, with K = 32."""
    db.executemany("INSERT OR IGNORE INTO ratings VALUES (?, 1500, 0)", [(player,) for player in players])
    a, b = (db.execute("SELECT rating FROM ratings WHERE player = ?", (p,)).fetchone()[0] for p in players)
    score = 0.5 if winner is None else 1 - winner
    gain = 32 * (score - 1 / (1 + 10 ** ((b - a) / 400)))
    db.executemany(
        "UPDATE ratings SET rating = rating + ?, games = games + 1 WHERE player = ?",
        zip((gain, -gain), players, strict=True),
    )


def follow(admin: Admin, db: sqlite3.Connection) -> None:
    while True:
        (cursor,) = db.execute("SELECT cursor FROM progress").fetchone()
        try:
            for result in admin.results(after=cursor):
                record(db, result)
        except AdminError as error:
            if error.code in ("unknown_cursor", "expired_cursor"):
                print(error, file=sys.stderr)
                with db:  # `matches` keeps what is read again from counting again
                    db.execute("UPDATE progress SET cursor = 0")
            elif error.code not in PASSING:
                raise
        time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description="Start rated matches, and record their results.")
    parser.add_argument("--data", help="the host's data folder")
    parser.add_argument("--db", default="ladder.db")
    commands = parser.add_subparsers(dest="command", required=True)
    match = commands.add_parser("match")
    match.add_argument("id")
    match.add_argument("players", nargs=2)
    commands.add_parser("record")
    commands.add_parser("table")
    given = parser.parse_args()

    admin, db = Admin(given.data), sqlite3.connect(given.db)
    db.executescript(SCHEMA)
    if given.command == "match":
        print(start_match(admin, given.id, given.players))
    elif given.command == "record":
        follow(admin, db)
    else:
        for player, rating, games in db.execute("SELECT * FROM ratings ORDER BY rating DESC"):
            print(f"{player} {rating:.0f} after {games}")


if __name__ == "__main__":
    main()
