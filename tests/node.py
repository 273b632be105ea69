"""Finds or installs a recent Node, and npm packages for it, in a folder that git ignores."""

import contextlib
import fcntl
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

MAJOR = 24
FOLDER = Path(__file__).parents[1] / ".node"
NPM_INSTALL = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]


@functools.cache
def program():
    found = shutil.which("node")
    if found and int(version(found).partition(".")[0]) >= MAJOR:
        return Path(found)
    prefix = FOLDER / f"node-{MAJOR}"
    with _alone():
        if not (prefix / "bin" / "node").exists():
            if not shutil.which("micromamba"):
                sys.exit(f"this needs Node {MAJOR} or later; put that on PATH, or micromamba to fetch it")
            create = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix]
            channel = ["--override-channels", "--channel", "conda-forge"]
            subprocess.run([*create, *channel, f"nodejs={MAJOR}"], stdout=sys.stderr, check=True)
    return prefix / "bin" / "node"


def version(node):
    return subprocess.check_output([node, "--version"], text=True).strip().removeprefix("v")


def environment():
    """One in which `node` and `npm` are the recent ones."""
    return os.environ | {"PATH": f"{program().parent}{os.pathsep}{os.environ['PATH']}"}


def packages(source):
    """A folder in which what the package.json in `source` asks for is installed."""
    folder, manifest, env = FOLDER / source.name, (source / "package.json").read_text(), environment()
    installed = folder / "installed.json"
    with _alone():
        if not installed.exists() or installed.read_text() != manifest:
            folder.mkdir(exist_ok=True)
            (folder / "package.json").write_text(manifest)
            subprocess.run(NPM_INSTALL, cwd=folder, env=env, stdout=sys.stderr, check=True)
            installed.write_text(manifest)
    return folder


@contextlib.contextmanager
def _alone():
    """Tests may run side by side."""
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


if __name__ == "__main__":
    for each in sys.argv[1:]:
        packages(Path(each))
