"""What a host's processes have used, from /proc."""

import contextlib
import os
import tempfile
from pathlib import Path

from tests.hosts import Host


@contextlib.contextmanager
def running_host(source=None, **settings):
    with tempfile.TemporaryDirectory() as folder:
        host = Host(Path(folder), source, **settings)
        try:
            yield host.start()
        finally:
            host.close()


def pids(host):
    return {"gateway": [host.process.pid], "shards": [shard.pid for shard in host.shards().values()]}


def cpu_seconds(pids):
    """User and system time, of all threads."""
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def resident_bytes(pids):
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE")


def open_files(pids):
    return sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
