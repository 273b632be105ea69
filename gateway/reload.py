"""`serve --reload`: rolls out whenever a file of the games is saved."""

import asyncio
import contextlib
import os
from pathlib import Path

from fkshard.wire.status import RolloutResult
from fkshard.wire.text import printable

from .driver import Driver
from .fleet.procedures import Declined
from .fleet.saves import Saves
from .routing.shards import Life, Role
from .world import log

_FOR_EVER = 86_400


async def on_each_save(saves: Saves, driver: Driver) -> None:
    log.info("--reload: saving a file of the games rolls it out")
    while not driver.gateway.commands.stopping:
        await asyncio.sleep(saves.pause)
        if saved := await asyncio.to_thread(saves.poll):
            with contextlib.suppress(Declined):  # an operator's rollout or restart comes first
                await _reload(driver, saved)
                saves.mark_served()


async def _reload(driver: Driver, saved: list[Path]) -> None:
    result = await driver.rollout(None, _FOR_EVER, True)
    if not result and not driver.gateway.supervisor.may_linger:
        await _make_room(driver)
        result = await driver.rollout(None, _FOR_EVER, True)
    if result:
        await _make_room(driver)
        running = driver.gateway.router.directory.rooms
        result.held_rooms = [held for held in result.held_rooms if held.room in running]
    if not driver.gateway.commands.stopping:
        _tell(result, saved)


def _shown(file: Path) -> str:
    return printable(str(file).removeprefix(os.getcwd() + os.sep))


def _tell(result: RolloutResult, saved: list[Path]) -> None:
    files = _shown(saved[0]) + f" and {len(saved) - 1} more" * (len(saved) > 1)
    if not result:
        # The supervisor has logged the whole traceback.
        cause = printable((result.error or "").rstrip().rpartition("\n")[2])
        log.error(
            "not reloaded: %s\n  The games go on with the code they had. Mend it, and save again.", cause
        )
    elif result.held_rooms:
        held = len(result.held_rooms)
        log.info("reloaded %s; new games get it, and running games that stay on older code: %d", files, held)
    else:
        log.info("reloaded %s", files)


async def _make_room(driver: Driver) -> None:
    """Each edit that an open game cannot follow keeps a shard alive, and a rollout stops at their limit.

    An author has most likely forgotten the oldest such games, so those give way to the next save.
    """
    gateway = driver.gateway
    commands, supervisor = gateway.commands, gateway.supervisor
    lingering = [shard for shard in gateway.router.shards if shard.role is Role.LINGERING]
    kept = supervisor.most_lingering - len(supervisor.workers)
    oldest = sorted(lingering, key=lambda shard: shard.id)[:-kept]
    for id in [room.row.id for shard in oldest for room in shard.rooms.values()]:
        try:
            await driver.perform(commands.end(id))
        except Declined:  # it has just ended by itself, or will as soon as it answers
            continue
        log.warning(
            "ended room %s: --reload keeps %d shards for games on older code, and this was the oldest. "
            "Start a new game to play the code as it is now",
            *(id, kept),
        )
    await driver.perform(commands.procedures.until(lambda: all(s.life is Life.DEAD for s in oldest), 10))
