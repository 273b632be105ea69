"""Server CPU per move and memory per table, at saturation.

python -m tests.bench.cost [TABLES]
"""

import asyncio
import sys
import time

import uvloop

from tests.bench.usage import cpu_seconds, pids, resident_bytes, running_host
from tests.crowd import Crowd

SECONDS = 10
RELAY = '''
from fkshard import game

@game(seats=3)
async def relay(room):
    """One answer in, one event to three seats, and the next ask."""
    while True:
        for seat in room.seats:
            number = await seat.ask("number", timeout=30)
            room.broadcast("move", {"seat": seat.index, "number": number})
'''


async def measure(host, game, tables):
    processes = pids(host)
    crowd = Crowd(host.ws, lambda _, ask: crowd.random.choice(ask.get("choices") or [7]))
    crowd.hold()
    empty = {name: resident_bytes(each) for name, each in processes.items()}
    await crowd.seat(game, tables, 3)
    for player in crowd.players:
        player.events = None
    cpu, began = {name: cpu_seconds(each) for name, each in processes.items()}, time.monotonic()
    crowd.release()
    await crowd.until(lambda: crowd.moves >= 25 * tables)
    memory = {name: (resident_bytes(each) - empty[name]) / tables / 1000 for name, each in processes.items()}
    await crowd.until(lambda: crowd.ended == 3 * tables or time.monotonic() > began + SECONDS)
    moves, seconds = crowd.moves, time.monotonic() - began
    cpu = {name: (cpu_seconds(each) - cpu[name]) / moves * 1e6 for name, each in processes.items()}
    crowd.close()
    await asyncio.sleep(0.1)
    print(f"{game}: {tables} tables, {moves} moves at {moves / seconds:.0f} a second")
    for what, parts, unit in (("CPU per move", cpu, "µs"), ("memory per table, 25 moves in", memory, "KB")):
        shares = ", ".join(f"{name} {value:.0f}" for name, value in parts.items())
        print(f"  {what}: {sum(parts.values()):.0f} {unit} ({shares})")


def main(tables=1000):
    for game, source in (("relay", RELAY), ("doudizhu", None)):
        with running_host(source) as host:
            uvloop.run(measure(host, game, tables))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
