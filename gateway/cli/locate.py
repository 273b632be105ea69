"""How commands find the host, and how they give up."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from fkshard.wire.text import printable

from .. import settings

FAILED, WRONG_USAGE, TIMED_OUT = 1, 2, 3

DataOption = Annotated[
    str | None,
    typer.Option("--data", help="The host's data folder.", metavar="FOLDER", show_default=".fkshard"),
]


def give_up(message: str, status: int = FAILED) -> NoReturn:
    print("fkshard: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    raise typer.Exit(status)


def load_settings(flags: Mapping[str, object]) -> settings.Settings:
    try:
        return settings.load(flags, os.environ, Path(settings.FILE))
    except settings.BadSetting as error:
        give_up(str(error), WRONG_USAGE)


def data_folder(flag: str | None) -> Path:
    """The flag, else the variable, else the file, as for `serve`."""
    return Path(flag or load_settings({}).data).expanduser().absolute()
