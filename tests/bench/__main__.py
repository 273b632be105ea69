"""Measures fkshard, and compares it with its peers. Linux only."""

import argparse
import asyncio
import contextlib
import dataclasses
import gc
import inspect
import json
import resource
import signal
import sys
import tempfile
from pathlib import Path

import uvloop

from tests.bench import chart, machine, report, targets
from tests.bench.measures import GROUPS, MEASURES
from tests.bench.peers.install import FOLDER


def parse():
    listing = "\n\n".join(
        f"{group}:\n" + "\n".join(f"  {name:15}{_about(each)}" for name, each in measures.items())
        for group, measures in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        "python -m tests.bench", None, __doc__, listing, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", default=["targets"], metavar="NAME", help="a measure or group; default: targets")
    add("--only", metavar="A,B", help="leave out all other columns, such as fkshard,colyseus")
    add("--rounds", type=int, metavar="N", help="instead of each measure's own number")
    add("--seconds", type=float, metavar="S", help="the measured time in a round, likewise")
    add("--rooms", type=int, metavar="N", help="likewise")
    add("--json", type=Path, default=FOLDER / "bench.json", metavar="FILE", help="for every round's figures")
    add("--chart", type=Path, default=FOLDER / "bench.svg", metavar="FILE", help="for the chart")
    add("--show", type=Path, metavar="FILE", help="measure nothing; print and draw an earlier --json")
    flags = parser.parse_args()
    names = [name for given in flags.names for name in GROUPS.get(given, [given])]
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}; --help lists them")
    columns = dict.fromkeys(column for name in names for column in MEASURES[name].variants)
    only = flags.only.split(",") if flags.only else columns
    if unknown := [column for column in only if column not in columns]:
        parser.error(f"there is no column {unknown[0]!r}; choose from {', '.join(columns)}")
    sizes = {size: getattr(flags, size) for size in ("rounds", "seconds", "rooms")}
    sizes = {size: value for size, value in sizes.items() if value is not None}
    if any(value <= 0 for value in sizes.values()):
        parser.error("--rounds, --seconds and --rooms must be above 0")
    chosen = {}
    for name in names:
        if variants := {column: each for column, each in MEASURES[name].variants.items() if column in only}:
            chosen[name] = dataclasses.replace(MEASURES[name], variants=variants, **sizes)
    return flags, chosen


async def take(name, measure):
    """Each round goes in the reverse of the last one's order.

    A shared machine's speed drifts by the second. So where it can be done, all the servers keep running,
    and take short turns.
    """
    variants, order = {column: [] for column in measure.variants}, list(measure.variants)
    trials = {
        column: measure.trial(measure.variants[column], measure) for column in order if measure.standing
    }
    async with contextlib.AsyncExitStack() as stack:
        for trial in trials.values():
            stack.push_async_callback(trial.aclose)
            await anext(trial)
        async with asyncio.TaskGroup() as warming:  # together, or the first one's asks would time out
            for trial in trials.values():
                warming.create_task(anext(trial))
        for round in range(1, measure.rounds + 1):
            print(f"{name} {round}/{measure.rounds}", end="\r", file=sys.stderr)
            for column in order:
                gc.collect()  # or this round would pay for the last one's garbage
                figures = (
                    anext(trials[column]) if trials else measure.trial(measure.variants[column], measure)
                )
                variants[column].append(await figures if inspect.isawaitable(figures) else figures)
            order.reverse()
    return {
        "about": _about(measure),
        "rooms": measure.rooms,
        "seconds": measure.seconds,
        "variants": variants,
    }


def measure_all(chosen, file):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that these stop the servers too
        signal.signal(number, signal.default_int_handler)
    tempfile.tempdir = str(FOLDER)  # the usual place may be in memory, which would flatter the journal
    with_colyseus = any("colyseus" in measure.variants for measure in chosen.values())
    run = {"machine": machine.describe(with_colyseus), "results": {}}
    for name, measure in chosen.items():
        result = run["results"][name] = uvloop.run(take(name, measure))
        file.write_text(json.dumps(run, indent=1, ensure_ascii=False))
        _show(name, result)
    return run


def _about(measure):
    return measure.about.format(rooms=measure.rooms)


def _show(name, result):
    print(f"\n{name}: {result['about']}\n\n{report.figures(result['variants'])}\n", flush=True)


def main():
    flags, chosen = parse()
    FOLDER.mkdir(exist_ok=True)
    if flags.show:
        run = json.loads(flags.show.read_text())
        for name, result in run["results"].items():
            _show(name, result)
    else:
        run = measure_all(chosen, flags.json)
    if verdicts := targets.verdicts(run["results"]):
        print(f"{verdicts}\n")
    print("Each figure is the median of the rounds (lowest–highest). Memory is resident size.")
    print(", ".join(f"{name}: {value}" for name, value in run["machine"].items()))
    if drawing := chart.draw(run["results"]):
        flags.chart.write_text(drawing)
        print(f"The chart is in {flags.chart}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
