import re
import runpy
from pathlib import Path

import pytest

from fkshard import Game
from fkshard.room.game import BadOptions
from tests.table import Table

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text(encoding="utf-8")
STEPS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
every_step = pytest.mark.parametrize("step", range(1, len(STEPS) + 1))


@pytest.fixture
def served(tmp_path):
    """Load a step under the file name and game name that the page's commands use."""
    [file] = re.findall(r"\$ fkshard serve (\S+)", PAGE)
    [name] = re.findall(r"\$ fkshard play (\S+)", PAGE)
    path = tmp_path / file

    def load(step):
        path.write_text(STEPS[step - 1], encoding="utf-8")
        [game] = [value for value in runpy.run_path(str(path)).values() if isinstance(value, Game)]
        assert game.name == name
        return game

    return load


@every_step
def test_a_player_finishes_a_game_against_the_bot_across_restarts(served, step, caplog):
    table = Table(served(step), "hb")
    moves = 0
    while table.outcome is None:
        if table[0].asks:
            [ask] = table[0].asks
            moves += 1
            table[0].answer(ask["choices"][moves % 3 == 0])
            if table.outcome is None:
                table.recover()
        else:
            table.skip()
    scores = table.result["scores"]
    assert scores[table.result["winner"]] >= 30 > min(scores)
    assert {rolled["seat"] for rolled in table[0].events("rolled")} == {0, 1}
    assert (table[0].of("error"), caplog.text) == ([], "")


@every_step
def test_the_game_goes_on_without_a_player_who_never_answers(served, step):
    assert max(Table(served(step), "hb").play_out()["scores"]) >= 30


def test_a_slow_player_holds_after_fifteen_seconds(served):
    table = Table(served(2), seed=1)
    table[0].answer("roll")
    pot = table[1].view["pot"]
    table.wait(15)
    assert pot > 0
    assert table.watch().view == {"scores": [pot, 0], "turn": 1, "pot": 0}


def test_each_player_is_shown_only_their_own_lucky_number(served):
    table = Table(served(3))
    table[0].answer(2)
    table[1].answer(5)
    assert [party.view["lucky"] for party in (table[0], table[1], table.watch())] == [2, 5, None]
    table[0].autoplay()
    table[1].autoplay()
    table.play_out()
    assert set(table[0].events("doubled")) <= {2}
    assert set(table[1].events("doubled")) <= {5}
    assert table[0].events("doubled") + table[1].events("doubled")


def test_the_goal_is_an_option_and_four_can_play(served):
    pig = served(4)
    scores = Table(pig, "hbbb", options={"goal": 60}).play_out()["scores"]
    assert len(scores) == 4
    assert max(scores) >= 60
    for goal, words in [(5, "from 10 to 200"), ("many", "Expected `int`")]:
        with pytest.raises(BadOptions, match=words):
            Table(pig, options={"goal": goal})
