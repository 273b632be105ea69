"""Fuzz one of our parsers, guided by coverage. It needs `pip install atheris`, and pytest does not run it.

python -m tests.fuzz.run websocket|request|gateway|token|forwarded [SECONDS]

An input that fails is saved as crash-… in the current folder. Make it a case in test_properties.py.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris
import msgpack

with atheris.instrument_imports(include=["fkshard", "fkshard_gateway", "jwt", "ipaddress"]):
    from tests.fuzz.targets import TARGETS

MESSAGES = [
    {"op": "hello", "v": 1, "name": "é", "token": "a.b.c"},
    {"op": "create", "game": "cafe", "seats": 2.0, "bots": 1, "key": "k", "options": {"a": [1.5, None]}},
    {"op": "queue", "game": "pair", "options": {"": True}, "ref": [1]},
    {"op": "rooms", "game": "party", "cursor": "1"},
    {"op": "answer", "room": "ROOM", "id": 1, "value": {"a": "b"}},
    {"op": "act", "room": "ROOM", "kind": "k", "n": 1, "data": 0},
    [{"op": op, "room": "LOBBY", "text": "hi", "on": True} for op in ("chat", "watch", "start", "leave")],
]
REQUESTS = [json.dumps(each).encode() for each in MESSAGES] + [msgpack.packb(each) for each in MESSAGES]
SEEDS = {
    "websocket": [
        b"\x01\x81mask\x36\x89\x80mask\x80\x81mask\x30\x88\x82\0\0\0\0\x03\xe8",
        b"\x82\xfe\0\x7e" + bytes(130),
    ],
    "request": REQUESTS,
    "gateway": REQUESTS,
    "token": [
        b'{"sub":"guest:1","exp":2e3,"nbf":1,"name":"A","guest":true}',
        b'{"alg":"HS256","kid":"k","crit":["b64"],"b64":true}',
    ],
    "forwarded": [b"192.0.2.1:80, [fd00::1%eth0]:443, ::ffff:10.0.0.1"],
}


def main(name, seconds="30"):
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS[name]):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([sys.argv[0], corpus, f"-max_total_time={seconds}", "-max_len=2048"], TARGETS[name])
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
