"""How long players wait when the shard that holds all their Dou Dizhu tables is drained, or killed.

python -m tests.bench.pauses [TABLES]
"""

import asyncio
import os
import signal
import sys
import time

import uvloop

from tests.bench.usage import running_host
from tests.crowd import Crowd

MOVES_IN = 25
THINK = 2.0
"""Players answer after up to this many seconds."""


def unhurried(player, ask):
    """The first choice is the lowest single card, so deals last."""
    return ask["choices"][0]


async def mid_game(host, tables):
    """All tables are on shard-0, well into their deals, and being played."""
    host.admin.drain("shard-1")
    crowd = Crowd(host.ws, unhurried)
    crowd.hold()
    await crowd.seat("doudizhu", tables, 3, {"turn_time": 600})
    host.admin.undrain()
    crowd.release()
    await crowd.until(lambda: crowd.moves >= MOVES_IN * tables)
    crowd.think = THINK
    await asyncio.sleep(THINK)
    crowd.waits.clear()
    await asyncio.sleep(THINK)
    print(f"  undisturbed, the longest wait for an answer's acknowledgement: {max(crowd.waits):.3f} s")
    crowd.waits.clear()
    return crowd


async def drain(host, tables):
    crowd = await mid_game(host, tables)
    held, began = host.metric("fkshard_rooms", shard="shard-0"), time.monotonic()
    assert await asyncio.to_thread(host.admin.drain, "shard-0", 120)
    print(f"  a drain of {held:.0f} tables took {time.monotonic() - began:.2f} s")
    await report(crowd)


async def kill(host, tables):
    crowd = await mid_game(host, tables)
    held, pid = host.metric("fkshard_rooms", shard="shard-0"), host.shards()["shard-0"].pid
    began = time.monotonic()
    os.kill(pid, signal.SIGKILL)
    while await asyncio.to_thread(host.metric, "fkshard_recoveries_total") < held:
        await asyncio.sleep(0.05)
        assert time.monotonic() < began + 120
    print(f"  after kill -9, all {held:.0f} tables ran again in {time.monotonic() - began:.2f} s")
    await report(crowd)


async def report(crowd):
    await asyncio.sleep(THINK)
    print(f"  the longest wait meanwhile: {max(crowd.waits):.3f} s, of {len(crowd.waits)} answers")
    crowd.think = 0
    await crowd.finish()
    crowd.close()


def main(tables=1000):
    for scenario in (drain, kill):
        print(scenario.__name__)
        with running_host() as host:
            uvloop.run(scenario(host, tables))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
