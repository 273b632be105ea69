"""A game that only the studio's back end can start."""

from fkshard import Room, game


@game(seats=2, public=False)
async def duel(room: Room) -> dict[str, int | None]:
    """Both name a number from 1 to 5. The higher wins, unless it is higher by exactly one."""
    picks = await room.ask_all(room.seats, "pick", choices=[1, 2, 3, 4, 5], default=1, timeout=60)
    low, high = sorted(room.seats, key=lambda seat: picks[seat])
    lead = picks[high] - picks[low]
    return {"winner": None if lead == 0 else low.index if lead == 1 else high.index}
