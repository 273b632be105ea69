"""Finds one page of rooms or failures, without holding up play however many there are."""

import asyncio
import itertools
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from fkshard.wire.status import Failure, RoomStatus

from ...driver import Driver
from ...fleet.diagnosis import summary
from ...routing.directory import Room
from ...store.interface import ListEnded, ReadEnded, RoomRow

PAGE = 50
SLICE = 250
"""Rooms that are looked at before players get their turn again: about 0.3 ms."""
ENDED_SEARCHED = 500
SEATS_LISTED = 6
FAILURES_LISTED = 100


class RoomSearch(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=256)] = ""
    state: Literal["", "lobby", "running", "moving", "parked", "ended"] = ""
    shard: str = ""
    page: Annotated[int, Meta(ge=1)] = 1


class FailureSearch(Struct, forbid_unknown_fields=True):
    after: int = 0
    kind: str = ""
    room: str = ""
    most: Annotated[int, Meta(ge=1, le=FAILURES_LISTED)] = FAILURES_LISTED


class Search:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._gateway = driver.gateway

    async def failures(self, wanted: FailureSearch) -> list[Failure]:
        """The newest first."""
        news = itertools.takewhile(lambda f: f.number > wanted.after, reversed(self._gateway.world.failures))
        found = (f for f in news if wanted.kind in ("", f.kind) and wanted.room in ("", f.room))
        return list(itertools.islice(found, wanted.most))

    async def rooms(self, wanted: RoomSearch) -> dict[str, Any]:
        """Live rooms come oldest first and then lobbies, so that a page holds still as new ones start."""
        text = wanted.text.strip()
        if wanted.state == "ended":
            ids, rows = await self._ended(text)
        else:
            ids, rows = await self._live(text.casefold(), wanted.state, wanted.shard), {}
        pages = max(-(-len(ids) // PAGE), 1)
        page = min(wanted.page, pages)
        listed = (
            (rows[id], None) if id in rows else self._find(id) for id in ids[(page - 1) * PAGE : page * PAGE]
        )
        rooms = [_entry(*each) for each in listed if each is not None]
        return {"rooms": rooms, "total": len(ids), "page": page, "pages": pages, "first": (page - 1) * PAGE}

    def _find(self, id: str) -> tuple[RoomRow, Room | None] | None:
        if (room := self._gateway.router.directory.rooms.get(id)) is not None:
            return room.row, room
        lobby = self._gateway.lobbies.by_id.get(id)
        return None if lobby is None else (lobby.row, None)

    async def _live(self, text: str, state: str, shard: str) -> list[str]:
        ids = [*self._gateway.router.directory.rooms, *self._gateway.lobbies.by_id]
        if not (text or state or shard):
            return ids
        found = []
        for start in range(0, len(ids), SLICE):
            for row, room in filter(None, map(self._find, ids[start : start + SLICE])):
                if text and not _mentions(row, text):
                    continue
                _, _, its_shard, _, its_state, _ = summary(row, room)
                if state in ("", its_state) and shard in ("", its_shard):
                    found.append(row.id)
            await asyncio.sleep(0)
        return found

    async def _ended(self, text: str) -> tuple[list[str], dict[str, RoomRow]]:
        """The latest to end and, further back, those with exactly this id or player."""
        perform, read = self._driver.perform, self._gateway.commands.diagnosis.read
        folded = text.casefold()
        rows = [row for row in await perform(read(ListEnded(None, ENDED_SEARCHED))) if _mentions(row, folded)]
        if text and (ended := await perform(read(ReadEnded(text)))) is not None:
            rows.append(ended[0])
        elif text:
            rows += await perform(read(ListEnded(text, ENDED_SEARCHED)))
        by_id = {row.id: row for row in rows}
        return list(by_id), by_id


def _mentions(row: RoomRow, text: str) -> bool:
    words = [row.id, row.game]
    for seat in row.seats:
        if seat.player is not None:
            words += seat.player, seat.name or ""
    return text in "\n".join(words).casefold()


def _entry(row: RoomRow, room: Room | None) -> dict[str, Any]:
    status = RoomStatus(*summary(row, room))
    facts = {name: status[name] for name in ("id", "game", "state", "shard", "release")}
    return facts | {"outcome": row.outcome, "seats": row.seats[:SEATS_LISTED], "size": len(row.seats)}
