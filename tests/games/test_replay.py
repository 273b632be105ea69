import random

import pytest

from fkshard.games.doudizhu import doudizhu
from fkshard.games.heist import heist
from fkshard.games.rps import rps
from fkshard.testing import Table


def run(game, seats, bots, seed, cut):
    """Play at random, with timeouts, and restart wherever `cut()` says so. Returns what everybody got."""
    table, rng, cuts = Table(game, seats=seats, bots=bots, seed=seed), random.Random(seed), 0
    spectator = table.watch()
    while not table.outcome:
        if cut():
            table.restart()
            cuts += 1
        if table.asked and rng.random() < 0.9:
            seat = rng.choice(table.asked)
            seat.answer(rng.choice(seat.ask.choices + [None] * seat.ask.optional))
        else:
            table.wait(rng.choice([0.5, 1, 8, 30]))
    watched = spectator.messages
    # Arriving is not journaled, so a cut before the next step sends a spectator the first view again.
    while watched[1]["op"] == "view" and watched[1] == watched[2]:
        del watched[2]
    return cuts, table.result, [seat.messages for seat in table.seats], watched


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("game", "seats", "bots", "chance"),
    [
        (doudizhu, 3, 0, 0.1),
        (doudizhu, 3, 2, 0.2),
        (rps, 2, 0, 0.9),
        (rps, 2, 1, 0.9),
        (heist, 4, 0, 0.15),
        (heist, 3, 1, 0.15),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_a_game_cut_at_random_steps_gives_the_same_output(game, seats, bots, chance, seed):
    rng = random.Random(f"cuts {seed}")
    _, *whole = run(game, seats, bots, seed, lambda: False)
    cuts, *cut = run(game, seats, bots, seed, lambda: rng.random() < chance)
    assert cuts
    assert cut == whole
