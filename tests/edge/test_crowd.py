import resource

import pytest

from tests.edge.bare import Bare
from tests.protocol.stage import token, unique

PLAYERS = 3000


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, PLAYERS + 1000), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def arrive(host, tokens):
    crowd = [Bare(host, wait=False) for _ in tokens]
    for bare, each in zip(crowd, tokens, strict=True):
        bare.await_upgrade()
        bare.send("hello", v=1, token=each)
    return crowd


def test_thousands_who_reconnect_at_once_all_resume_and_keep_their_turn(many_files, host):
    tokens, options = [token() for _ in range(PLAYERS)], {"tag": unique()}
    crowd = arrive(host, tokens)
    for bare in crowd:
        bare.send("queue", game="trio", options=options)
    rooms = [bare.take("joined")["room"] for bare in crowd]
    for bare, room in zip(crowd, rooms, strict=True):
        bare.send("act", room=room, kind="ask", data={"timeout": 120}, n=1)
    for bare in crowd:
        bare.take("ask")
    for bare in crowd:
        bare.close()

    crowd = arrive(host, tokens)
    for bare, room in zip(crowd, rooms, strict=True):
        bare.send("resume", room=room, after=0)
    for bare, room in zip(crowd, rooms, strict=True):
        bare.send("answer", room=room, id=bare.take("ask")["id"], value="back")
    assert {bare.take("closed")["why"] for bare in crowd} == {"answered"}
    for bare, room in zip(crowd, rooms, strict=True):
        bare.send("act", room=room, kind="end", n=2)
