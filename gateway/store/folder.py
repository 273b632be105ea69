"""The data folder: one host at a time, and the files by which commands find that host."""

import fcntl
import json
import os
from pathlib import Path

from fkshard.wire.endpoints import ADMIN_TOKEN_FILE, ENDPOINTS_FILE

from .interface import StoreError

DATABASE = "fkshard.db"


class DataFolder:
    def __init__(self, path: str) -> None:
        self.path = Path(path).expanduser().resolve()
        self.database = self.path / DATABASE
        self.releases = self.path / "releases"

    def lock(self) -> None:
        """Take the folder, until this process ends."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock = os.open(self.path / "lock", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pid = os.read(self._lock, 20).decode(errors="replace").strip()
            raise StoreError(
                f"the data folder {self.path} is in use by another host (pid {pid}); "
                "stop that one, or pass another --data"
            ) from None
        except OSError as error:
            raise StoreError(f"the data folder {self.path} cannot be used: {error.strerror}") from None
        os.pwrite(self._lock, f"{os.getpid():<20}".encode(), 0)
        self.withdraw()

    def announce(self, endpoints: dict[str, str | int], admin_token: str) -> None:
        self._write(ADMIN_TOKEN_FILE, admin_token, 0o600)
        self._write(ENDPOINTS_FILE, json.dumps(endpoints, indent=2), 0o644)

    def withdraw(self) -> None:
        (self.path / ENDPOINTS_FILE).unlink(missing_ok=True)

    def _write(self, name: str, text: str, mode: int) -> None:
        draft = self.path / f"{name}.new"
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
            file.write(text + "\n")
        draft.replace(self.path / name)
