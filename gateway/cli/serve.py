"""`fkshard serve`. Its flags are made from the declared settings."""

import inspect
import logging
import os
import shlex
import tempfile
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..settings import FIELDS, SECRETS, BadSetting, Settings, forget_secrets
from .locate import WRONG_USAGE, give_up, load_settings, program

if TYPE_CHECKING:
    from ..routing.shards import Shards


def serve(games: list[str] | None = None, reload: bool = False, **flags: object) -> None:
    """Run the host. Each flag but --reload is also a key in fkshard.toml and a variable FKSHARD_<NAME>."""
    settings = load_settings(flags)
    forget_secrets(os.environ)
    try:
        tempfile.gettempdir()  # importing multiprocess needs one
    except FileNotFoundError as error:
        give_up(f"{error.strerror}; see whether the disk has space, or set TMPDIR")

    import uvloop

    from fkshard.shard.process import LOG_FORMAT

    from ..fleet.releases import BadGame
    from ..host import Host, HostError
    from ..store.interface import StoreError

    logging.basicConfig(level=logging.INFO, format=LOG_FORMAT.format(process="gateway"))
    logging.getLogger("picows").setLevel(logging.WARNING)
    host = Host(settings, games or [], lambda endpoints, shards: _greet(settings, endpoints, shards), reload)
    try:
        uvloop.run(host.run())
    except BadSetting as error:
        give_up(str(error), WRONG_USAGE)
    except (HostError, StoreError, BadGame) as error:
        give_up(str(error))


def _greet(settings: Settings, endpoints: dict[str, Any], shards: "Shards") -> None:
    command = [program(), "play"]
    command += [name for name, game in shards.games.items() if game.public][:1]
    if settings.data != Settings.data:
        command += ["--data", settings.data]
    plural = "s" * (settings.workers > 1)
    page = "http" + endpoints["ws"].removeprefix("ws").removesuffix("ws")
    in_a_browser = f"open {page}\nOr, " if settings.play_page or settings.static else ""
    print(
        f"\nfkshard serves {', '.join(shards.games)} on {settings.workers} shard{plural}\n"
        f"  players  {endpoints['ws']}\n"
        f"  bots     {endpoints['zmq']}\n"
        f"  admin    {endpoints['admin']} (`fkshard console` signs you in)\n"
        f"  data     {settings.data}\n\n"
        f"To play, {in_a_browser}in another terminal in this folder:\n  {shlex.join(command)}\n",
        flush=True,
    )


def _flag(name: str) -> inspect.Parameter:
    field, flag = FIELDS[name], "--" + name.replace("_", "-")
    default = str(field.metadata.get("shown", field.default)).lower().replace("`", "")
    about = field.metadata["about"].replace("`", "")
    # Values are passed on as text, so that a flag, a variable and a key are read and refused alike.
    annotation: Any
    if field.type is bool:
        annotation = Annotated[
            bool | None, typer.Option(f"{flag}/--no-{flag[2:]}", help=about, show_default=default)
        ]
    else:
        kind = "TEXT" if field.type is str else "A,B" if "each" in field.metadata else "N"
        annotation = Annotated[str | None, typer.Option(flag, help=about, show_default=default, metavar=kind)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


_GAMES = Annotated[
    list[str] | None,
    typer.Argument(metavar="[GAME]...", help="A .py file or a module.", show_default="the bundled games"),
]
_RELOAD = Annotated[bool, typer.Option("--reload", help="Roll out whenever a file of the games is saved.")]
_PARAMETERS = [
    inspect.Parameter("games", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=_GAMES),
    inspect.Parameter("reload", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_RELOAD),
    *(_flag(name) for name in FIELDS if name not in SECRETS),
]
serve.__signature__ = inspect.Signature(_PARAMETERS)  # type: ignore[attr-defined]
serve.__annotations__ = {parameter.name: parameter.annotation for parameter in _PARAMETERS}
