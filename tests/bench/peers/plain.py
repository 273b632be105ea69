"""The relay game on one process of `websockets`. A player connects to /ROOM/SEAT.

It prints its port, and exits when its standard input closes.
"""

import asyncio
import contextlib
import os
import sys

import msgspec
import uvloop
from websockets.asyncio.server import broadcast, serve
from websockets.exceptions import ConnectionClosed

SEATS = 3
TIMEOUT = 30

encode, decode = msgspec.json.Encoder().encode, msgspec.json.Decoder().decode
rooms = {}


class Relay:
    def __init__(self):
        self.seats, self.turn, self.timer = [None] * SEATS, 0, None

    async def ask(self):
        self.timer = asyncio.get_running_loop().call_later(TIMEOUT, self.end)
        ask = {"op": "ask", "id": self.turn, "kind": "number", "timeout": TIMEOUT}
        await self.seats[self.turn % SEATS].send(encode(ask), text=True)

    async def answer(self, seat, answer):
        if self.timer is None or seat != self.turn % SEATS or answer["id"] != self.turn:
            return
        self.timer.cancel()
        self.tell({"op": "event", "data": {"seat": seat, "number": answer["value"]}})
        self.turn += 1
        await self.ask()

    def tell(self, event):
        broadcast(self.seats, encode(event).decode())

    def end(self):
        self.timer = None
        self.tell({"op": "ended"})


async def play(connection):
    _, name, seat = connection.request.path.split("/")
    room, seat = rooms.setdefault(name, Relay()), int(seat)
    room.seats[seat] = connection
    with contextlib.suppress(ConnectionClosed):
        if all(room.seats):
            del rooms[name]
            await room.ask()
        async for message in connection:
            await room.answer(seat, decode(message))


async def main():
    async with serve(play, "127.0.0.1", 0, compression=None) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
        os._exit(0)


if __name__ == "__main__":
    uvloop.run(main())
