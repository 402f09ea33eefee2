"""Tries to break the promises on real servers: `python -m tests.faults.chaos [--schedules N] [--seed N] [--at-once N]`.

It starts a sandbox with Temporal on a file, and two workers that reach the API server through the fault proxy. A
schedule is one small rollout, with a mix of features, faults of its requests, and what a person does while they last. A
batch of schedules also has workers killed and frozen in mid-step, and a server restarted. Seeds that end in 80 to 99
begin on the released workers, which are upgraded midway. `tests.support.promises` judges each schedule from an
independent record of pod events, `turns.py` from that of a model database, and `rests.py` from Temporal's.

Schedules have the seeds N, N + 1 and so on. A seed fixes what is done, but not the servers' timing, so a failure may
take several tries to show again. `check_judges.py` shows that the judges of the features can fail.
"""

import argparse
import asyncio
import os
import secrets
import sys
import time
from collections import Counter
from pathlib import Path

from steadyroll.sandbox import Sandbox
from tests.faults.chaos.batches import run_batches
from tests.faults.chaos.features import FEATURES
from tests.faults.chaos.schedule import (
    DOINGS,
    FEATURE_DOINGS,
    HOOK_FAULTS,
    LONG_WAITS,
    REQUEST_FAULTS,
    SERVER_FAULTS,
    WORKER_FAULTS,
    Batch,
)
from tests.faults.chaos.stage import Stage
from tests.support.shared import ATTACH

FAULTS = (*WORKER_FAULTS, *SERVER_FAULTS, *REQUEST_FAULTS, *HOOK_FAULTS)
# In a run of this many schedules and batches, every fault must hit, and every feature take effect.
SCHEDULES, BATCHES = 300, 15


async def main(seeds, at_once, folder, verbose):
    """In the running sandbox of `folder`, if given, whose servers are then left alone."""
    began, played = time.monotonic(), []

    def report(play, batch):
        played.append(play)
        schedule, verdict = play.schedule, "FAILED" if play.problems else "ok"
        print(
            f"{time.monotonic() - began:5.0f} s  {len(played)}/{len(seeds)}  {schedule.seed} {schedule.kind} {verdict}"
        )
        if play.problems or verbose:
            print(schedule, play.record, *play.problems, sep="\n")
        if play.problems:
            again = "python -m tests.faults.chaos --seed {} --schedules {}"
            print(f"Again, alone:     {again.format(schedule.seed, 1)}")
            size = len(batch.schedules)
            print(f"Again, its batch: {again.format(batch.schedules[0].seed, size)} --at-once {size}\n")

    # With its watch cache, a restarted API server could not tell the recorder what it has missed.
    own = Sandbox.start(temporal_on_disk=True, api_server_flags=["--watch-cache=false"])
    print(f"Seeds {seeds[0]} to {seeds[-1]}, in batches of {at_once}")
    batches = Batch.all_of(seeds, at_once, servers=not folder)
    async with Sandbox.attach(Path(folder)) if folder else own as sandbox, Stage.create(sandbox) as stage:
        problems = await run_batches(stage, batches, report)

    doings = dict.fromkeys(doing for each in (*DOINGS.values(), FEATURE_DOINGS, LONG_WAITS) for doing in each)
    for title, names in (("Faults that hit", FAULTS), ("People", doings)):
        print(f"\n{title}", *(f"{stage.hits[name]:6}  {name}" for name in names), sep="\n")
    had = Counter(name for play in played for name in play.schedule.feature_names)
    felt = Counter(name for play in played for name in play.effects)
    print("\nSchedules that had a feature, and in which it took effect")
    print(*(f"{had[name]:6}{felt[name]:6}  {name}: {effect}" for name, effect in FEATURES.items()), sep="\n")
    if len(seeds) >= SCHEDULES and len(batches) >= BATCHES and not folder:
        problems += [f"No schedule felt the fault {name!r}." for name in FAULTS if not stage.hits[name]]
        problems += [f"The feature {name!r} took effect in no schedule." for name in FEATURES if not felt[name]]
    failed = sorted(play.schedule.seed for play in played if play.problems)
    print("", *problems, sep="\n")
    print(f"{len(played)} schedules removed {sum(play.removals for play in played)} pods.", end=" ")
    print(
        f"Failed: {failed}" if failed else "The run has the problems above." if problems else "No promise was broken."
    )
    return int(bool(failed or problems))


def count(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m tests.faults.chaos", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--schedules", type=count, default=SCHEDULES, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), metavar="N", help="default: random")
    parser.add_argument("--at-once", type=count, default=20, metavar="N", help="schedules in a batch; default: 20")
    parser.add_argument("--attach", action="store_true", help=f"use the sandbox in {ATTACH}, and restart no server")
    parser.add_argument("--verbose", action="store_true", help="also print the events of schedules that pass")
    options = parser.parse_args()
    if options.attach and not os.environ.get(ATTACH):
        parser.error(f"--attach needs {ATTACH}; `python -m tests.support.serve` prints it")
    sys.stdout.reconfigure(line_buffering=True)
    chosen = range(options.seed, options.seed + options.schedules)
    sys.exit(
        asyncio.run(main(chosen, options.at_once, os.environ[ATTACH] if options.attach else None, options.verbose))
    )
