import random

import pytest

from fkshard.games.doudizhu import doudizhu
from fkshard.games.heist import heist
from fkshard.games.rps import rps
from tests.table import Table


def run(game, seats, seed, cut):
    """Play at random, with timeouts, and move to a new shard wherever `cut()` says so."""
    table, rng = Table(game, seats, seed=seed), random.Random(seed)
    table.watch()
    while not table.finished:
        if cut():
            table.recover()
        asked = [player for player in table.players.values() if player.asks]
        if asked and rng.random() < 0.9:
            player = rng.choice(asked)
            ask = player.asks[0]
            player.answer(rng.choice(ask["choices"] + [None] * (ask["kind"] == "snatch")))
        else:
            table.skip()
    return table


def output(table):
    """All that each connection got. Times are rounded, as each shard counts from its own zero."""
    *players, spectator = (
        [{key: round(item, 4) if type(item) is float else item for key, item in m.items()} for m in each.got]
        for each in table.connections.values()
    )
    # Arriving is not journaled, so a cut before the next step sends a spectator the first view again.
    while spectator[1]["op"] == "view" and spectator[1] == spectator[2]:
        del spectator[2]
    return [*players, spectator]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("game", "seats", "chance"),
    [
        (doudizhu, "hhh", 0.1),
        (doudizhu, "hbb", 0.1),
        (rps, "hh", 0.9),
        (rps, "hb", 0.9),
        (heist, "hhhh", 0.15),
        (heist, "hhb", 0.15),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_a_game_cut_at_random_steps_gives_the_same_output(game, seats, chance, seed):
    rng = random.Random(f"cuts {seed}")
    whole = run(game, seats, seed, lambda: False)
    cut = run(game, seats, seed, lambda: rng.random() < chance)
    assert cut.epoch > whole.epoch
    assert cut.result == whole.result
    assert output(cut) == output(whole)
