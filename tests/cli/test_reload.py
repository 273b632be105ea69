"""`fkshard serve --reload`."""

import os

import pytest

from tests.hosts import until

pytestmark = pytest.mark.long
GAME = """
import json, os, pathlib, time
from fkshard import game
from words import WORD

while os.path.exists({gate!r}):
    open({gate!r} + ".reached", "w").close()
    time.sleep(0.01)

@game(seats=1)
async def echo(room):
    room.broadcast("edition", {edition!r})
    while True:
        await room.seats[0].ask("say", timeout=None)
        number = json.loads(pathlib.Path(__file__).with_name("number.json").read_text())
        room.broadcast("said", [{text!r}, WORD, number])
"""


class Author:
    """The data folder and the host's log lie beside the game, as they do in a first project."""

    def __init__(self, make_host, **settings):
        self.host = host = make_host(games=["echo.py", "--reload"], **settings)
        self.folder, self.gate = host.folder, host.folder.parent / "gate"
        host.log_file = self.folder / "log.txt"
        (self.folder / "words.py").write_text("WORD = 'w'")
        (self.folder / "number.json").write_text("0")
        self.save("first")
        self.player = host.start().player()

    def save(self, text, edition=0):
        (self.folder / "echo.py").write_text(GAME.format(text=text, edition=edition, gate=str(self.gate)))

    def reloaded(self, times):
        until(lambda: self.host.log.count("gateway reloaded ") >= times, "a reload")

    def hear(self, room=None):
        room = room or self.player.create("echo")
        self.player.answer(room, 1)
        return self.player.take("event", room=room, kind="said")["data"]


def test_each_way_of_saving_is_rolled_out_once_and_other_files_are_not(make_host):
    author = Author(make_host)
    folder, room = author.folder, author.player.create("echo")
    for number in range(20):
        author.save(f"burst {number}")
    author.reloaded(1)
    assert author.hear(room) == ["burst 19", "w", 0]

    for name in ("echo.py~", ".echo.py.swp", "scores.db", "data/notes.py"):
        (folder / name).write_text("noise")
    old = (folder / "words.py").stat()
    (folder / "words.py.tmp").write_text("WORD = 'x'")
    os.utime(folder / "words.py.tmp", ns=(old.st_atime_ns, old.st_mtime_ns))
    (folder / "words.py.tmp").replace(folder / "words.py")
    author.reloaded(2)
    assert author.hear() == ["burst 19", "x", 0]

    (folder / "number.json").write_text("7")
    author.reloaded(3)
    assert author.hear() == ["burst 19", "x", 7]
    assert author.host.stop() == 0
    said = [
        line.split("reloaded ")[1].split(";")[0]
        for line in author.host.log.split("\n")
        if "reloaded " in line
    ]
    assert said == ["echo.py", "words.py", "number.json"]


def test_a_broken_or_missing_file_is_shown_and_games_go_on_until_a_good_save(make_host):
    author = Author(make_host)
    host, room = author.host, author.player.create("echo")
    (author.folder / "echo.py").write_text("\n\nasync def echo(room:\n")
    until(lambda: "not reloaded: SyntaxError" in host.log)
    assert f'{author.folder / "echo.py"}", line 3' in host.log
    assert "loader.py" not in host.log
    (author.folder / "echo.py").unlink()
    until(lambda: "not reloaded: there is no file" in host.log)
    assert author.hear(room) == author.hear() == ["first", "w", 0]
    author.save("mended")
    author.reloaded(1)
    assert (author.hear(room)[0], author.hear()[0]) == ("first", "mended")


def test_a_save_during_a_rollout_gets_its_own(make_host):
    author = Author(make_host)
    author.gate.mkdir()
    author.save("second")
    until(author.gate.with_suffix(".reached").exists)
    author.save("third")
    author.gate.rmdir()
    author.reloaded(2)
    assert author.hear()[0] == "third"


def test_games_left_open_on_older_code_never_stop_a_reload(make_host):
    author, rooms = Author(make_host, workers=1), []
    for edition in range(1, 11):
        rooms.append(author.player.create("echo"))
        author.player.take("event", room=rooms[-1], data=edition - 1)
        author.save(f"edition {edition}", edition)
        author.reloaded(edition)
    for room in rooms[:3]:
        assert author.player.take("ended", room=room)["outcome"] == "aborted"
        assert f"ended room {room}: --reload keeps 7 shards" in author.host.log
    assert [author.hear(room)[0] for room in rooms[3:]] == [f"edition {number}" for number in range(3, 10)]
    assert author.host.log.endswith("stay on older code: 7\n")
    assert "not reloaded" not in author.host.log
