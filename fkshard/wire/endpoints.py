"""How a program on the host's machine finds it: two files in the data folder."""

import json
import os
from pathlib import Path
from typing import Any

ENDPOINTS_FILE = "endpoints.json"
ADMIN_TOKEN_FILE = "admin.token"


def read_endpoints(data: Path) -> dict[str, Any] | None:
    """The addresses of the host that serves from `data`, or `None` if none has said that it does."""
    try:
        endpoints: dict[str, Any] = json.loads((data / ENDPOINTS_FILE).read_text())
    except (FileNotFoundError, NotADirectoryError):
        return None
    return endpoints


def no_host(where: str | os.PathLike[str]) -> str:
    return f"no host is running at {where}; start one with `fkshard serve` (in a checkout, `make run`)"
