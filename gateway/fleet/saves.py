"""Notices which files of the games have been saved, by polling. That needs no more of an editor or a file
system than a release does."""

import functools
import time
from pathlib import Path
from zlib import crc32

from .releases import BadGame, Releases

POLL_EVERY = 0.2
DATA_SUFFIXES = (".json", ".toml", ".yaml", ".yml", ".ini", ".csv", ".tsv", ".txt")
_HOSTS_OWN_LOG = b" INFO gateway "

Stamps = dict[Path, object]


class Saves:
    def __init__(self, releases: Releases) -> None:
        self._releases = releases
        self.pause = POLL_EVERY
        """Until the next `poll`. It grows for a large folder, to a tenth of a core."""
        self._served = self._seen = self._stamps()

    def poll(self) -> list[Path]:
        """What differs from the served files, once all have rested since the last poll. It blocks."""
        before, self._seen = self._seen, self._stamps()
        return [] if _differing(before, self._seen) else _differing(self._served, self._seen)

    def mark_served(self) -> None:
        """As of the last poll, so that a save during the rollout is still to come."""
        self._served = self._seen

    def _stamps(self) -> Stamps:
        began = time.thread_time()
        try:
            stamps = {file: _stamp(file) for file in self._releases.files()}
        except (BadGame, OSError):
            return {}  # in the middle of a save; if it lasts, the rollout says what is missing
        self.pause = max(POLL_EVERY, 10 * (time.thread_time() - began))
        return stamps


def _differing(one: Stamps, other: Stamps) -> list[Path]:
    files = [file for file in one | other if one.get(file) != other.get(file)]
    return [file for file in files if other.get(file) is not _HOSTS_OWN_LOG]


def _stamp(file: Path) -> object:
    """A data file counts by its content, or a game that writes one as it loads would reload for ever."""
    suffix = file.suffix.lower()
    if suffix != ".py" and suffix not in DATA_SUFFIXES:
        return None
    try:
        status = file.stat()
        stamp = status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
        return stamp if suffix == ".py" else _content(file, stamp)
    except OSError:
        return None


@functools.lru_cache(maxsize=8192)
def _content(file: Path, stamp: object) -> object:
    content = file.read_bytes()
    return _HOSTS_OWN_LOG if _HOSTS_OWN_LOG in content else crc32(content)
