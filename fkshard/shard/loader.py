"""Imports game files and modules, and finds the games in them."""

import dataclasses
import importlib
import importlib.util
import sys
from types import ModuleType

from ..room.game import Game

BUNDLED = ("fkshard.games.doudizhu", "fkshard.games.rps", "fkshard.games.heist")


class LoadError(Exception):
    """The games cannot be served, for a reason that needs no traceback."""


@dataclasses.dataclass(frozen=True)
class Source:
    """One GAME argument: a `.py` file, or a module and the folder to look for it in first."""

    module: str
    file: str | None = None
    root: str | None = None


def load(sources: list[Source]) -> dict[str, Game]:
    games: dict[str, Game] = {}
    for source in sources:
        found = [value for value in vars(_import(source)).values() if isinstance(value, Game)]
        if not found:
            raise LoadError(f"{source.module} has no game; put @game(seats=…) above an `async def`")
        for game in found:
            if games.setdefault(game.name, game) is not game:
                raise LoadError(f"two games are named {game.name!r}; give one of them another name=")
    return games


def _import(source: Source) -> ModuleType:
    if source.root is not None and source.root not in sys.path:
        sys.path.insert(0, source.root)
    if source.file is None:
        return importlib.import_module(source.module)
    name = source.module
    known = sys.modules.get(name)
    if known is not None and getattr(known, "__file__", None) == source.file:
        return known
    while name in sys.modules:  # a game in `random.py` must not replace that module
        name += "_"
    spec = importlib.util.spec_from_file_location(name, source.file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
