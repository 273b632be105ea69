"""Installs Colyseus, and a Node that can run it, in a folder that git ignores."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

NODE = 24
SOURCE = Path(__file__).parent / "colyseus"
FOLDER = Path(__file__).parents[3] / ".bench"
COLYSEUS = FOLDER / "colyseus"


@functools.cache
def colyseus():
    """The command that serves the relay game."""
    node, manifest = _node(), (SOURCE / "package.json").read_text()
    installed = COLYSEUS / "installed.json"
    COLYSEUS.mkdir(parents=True, exist_ok=True)
    if not installed.exists() or installed.read_text() != manifest:
        (COLYSEUS / "package.json").write_text(manifest)
        path = f"{node.parent}{os.pathsep}{os.environ['PATH']}"
        npm = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        subprocess.run(npm, cwd=COLYSEUS, env=os.environ | {"PATH": path}, stdout=sys.stderr, check=True)
        installed.write_text(manifest)
    return [str(node), str(shutil.copy(SOURCE / "server.js", COLYSEUS))]


def versions():
    colyseus()
    core = json.loads((COLYSEUS / "node_modules/@colyseus/core/package.json").read_text())
    return {"Colyseus": core["version"], "Node": _version(_node())}


def _node():
    found = shutil.which("node")
    if found and int(_version(found).partition(".")[0]) >= NODE:
        return Path(found)
    own = FOLDER / "node" / "bin" / "node"
    if not own.exists():
        if not shutil.which("micromamba"):
            sys.exit(f"Colyseus needs Node {NODE} or later; put that on PATH, or micromamba to fetch it")
        create = ["micromamba", "create", "--quiet", "--yes", "--prefix", FOLDER / "node"]
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run([*create, *channel, f"nodejs={NODE}"], stdout=sys.stderr, check=True)
    return own


def _version(node):
    return subprocess.check_output([node, "--version"], text=True).strip().removeprefix("v")
