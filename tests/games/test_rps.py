from fkshard.games.rps import rps
from fkshard.testing import Table


def test_a_draw_is_played_again_a_second_later():
    table = Table(rps)
    table.seats[0].script("rock", "paper")
    table.seats[1].script("rock", "scissors")
    assert table.play_out() == {"winner": 1}
    assert table.seats[0].received("throws") == [["rock", "rock"], ["paper", "scissors"]]
    assert table.now == 1
