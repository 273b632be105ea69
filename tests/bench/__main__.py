"""Compares fkshard with its peers."""

import argparse
import resource

import uvloop

from tests.bench import report, saturation
from tests.bench.servers import CONTESTANTS

parser = argparse.ArgumentParser(prog="python -m tests.bench")
parser.add_argument("measure", choices=["cpu"])
parser.add_argument("--only", default=",".join(CONTESTANTS))
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--seconds", type=float, default=5)
parser.add_argument("--rooms", type=int, default=1000)
flags = parser.parse_args()
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
results = {name: [] for name in flags.only.split(",")}
for _ in range(flags.rounds):
    for name, rounds in results.items():
        rounds.append(uvloop.run(saturation.cost(CONTESTANTS[name], flags.rooms, flags.seconds)))
print(report.figures("cpu", results))
