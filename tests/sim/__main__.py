"""python -m tests.sim SEED      tells the story of one run
python -m tests.sim FIRST COUNT   runs many, and names those that fail
"""

import sys
import time

from tests.sim.run import Sim


def failure_of(seed):
    try:
        Sim(seed).run()
    except Exception as error:
        return f"{error!r}; to see it again: python -m tests.sim {seed}"
    return None


def main(first, count=None):
    if count is None:
        return Sim(first, verbose=True).run()
    began, failures = time.monotonic(), 0
    for failure in filter(None, map(failure_of, range(first, first + count))):
        failures += 1
        print(failure, flush=True)
    print(f"{count} seeds, {failures} failed, in {time.monotonic() - began:.0f} s")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
