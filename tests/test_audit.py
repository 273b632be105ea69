import uvloop

from tests.audit import SOURCE, audit


def test_nothing_is_lost_or_repeated_across_drains_rollouts_kills_and_a_freeze(serve):
    host = serve(SOURCE, shard_timeout=2)
    assert uvloop.run(audit(host, games=100, rounds=1, think=0.2)) > 1000
