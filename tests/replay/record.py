"""Records the scenarios that have no history yet, on the sandbox.

A history that was released stands for rollouts that are still open somewhere, so it is never recorded again. If it no
longer replays, change the workflow, not the history.
"""

import argparse
import asyncio
import importlib

from tests.replay import store
from tests.replay.stage import set_stage
from tests.support.shared import attach_or_start_sandbox
from tests.support.workflows import runs_of


async def record(names):
    async with attach_or_start_sandbox() as sandbox:
        for name in names:
            scenario = importlib.import_module(f"tests.replay.scenarios.{name}")
            async with set_stage(sandbox, short_history=getattr(scenario, "SHORT_HISTORY", False)) as stage:
                histories = await runs_of(stage.temporal, await scenario.play(stage))
            store.save(name, histories)
            print(f"{name}: {' + '.join(str(len(each.events)) for each in histories)} events", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.replay.record", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(store.SCENARIOS)}")
    parser.add_argument("--replace", action="store_true", help="record again; only for a history not yet released")
    options = parser.parse_args()
    for name in options.names:
        if name not in store.SCENARIOS:
            parser.error(f"there is no scenario {name}; use one of {', '.join(store.SCENARIOS)}")
        if store.files_of(name) and not options.replace:
            parser.error(f"{name} has a history. If that was never released, use --replace; else add a scenario")
    if names := [name for name in options.names or store.SCENARIOS if options.replace or not store.files_of(name)]:
        asyncio.run(record(names))
    else:
        print("Every scenario has a history.")


if __name__ == "__main__":
    main()
