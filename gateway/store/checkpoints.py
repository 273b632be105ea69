"""Copies the write-ahead log into the database on a thread, so that commits seldom wait for the disk."""

import logging
import threading
from pathlib import Path

import apsw

PAGES = 4000

log = logging.getLogger("fkshard.store")


class Checkpoints:
    """The log only restarts once all of it is copied, which never happens beside steady commits. So the
    bulk is copied freely, and the little that was added meanwhile with `writing` held."""

    def __init__(self, path: Path) -> None:
        self.writing = threading.Lock()
        self._db = apsw.Connection(str(path))
        self._db.pragma("journal_mode")  # opens the log; a checkpoint before that does nothing
        self._wanted = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, name="fkshard-checkpoints", daemon=True)
        self._thread.start()

    def on_commit(self, db: apsw.Connection, name: str, pages: int) -> int:
        if pages >= PAGES:
            self._wanted.set()
        return apsw.SQLITE_OK

    @property
    def is_busy(self) -> bool:
        return self._wanted.is_set()

    def request(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        self._closing = True
        self._wanted.set()
        self._thread.join()
        self._db.close()

    def _serve(self) -> None:
        while self._wanted.wait() and not self._closing:
            try:
                for _ in range(2):  # the second copies what came during the first
                    self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
                with self.writing:
                    self._wanted.clear()
                    self._db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_PASSIVE)
            except apsw.Error as error:
                self._wanted.clear()
                log.debug("a checkpoint failed, and the log keeps its pages: %s", error)
            if self._closing:
                return
