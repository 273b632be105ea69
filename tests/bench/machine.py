"""What a run was measured on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from tests.bench.peers import install


def describe(with_colyseus):
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "CPU": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "Linux": platform.release(),
        "Python": platform.python_version(),
        **{name: version(name) for name in ("picows", "uvloop", "websockets")},
        **(install.versions() if with_colyseus else {}),
    }
