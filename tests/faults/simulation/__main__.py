"""Plays seeded schedules, and shrinks each one that breaks a promise. `--seed N` replays one, with its log."""

import argparse
import gc
import sys
import time
from collections import Counter
from functools import partial
from itertools import combinations
from multiprocessing import Pool

from tests.faults.simulation.play import play
from tests.faults.simulation.releases import released
from tests.faults.simulation.schedule import generate, shrink


def judge(seed, shrink_for):
    """What the schedule exercised, and what is wrong, if anything."""
    result = play(schedule := generate(seed))
    result.counts.update(f"schedules with {name}" for name in features(schedule, result.counts))
    if not result.broken:
        return result.counts, None
    result.counts.update(f"broke {promise}" for promise in result.promises)
    promise = result.broken[0].promise
    small = shrink(generate(seed), partial(_breaks_first, promise), shrink_for)
    return result.counts, f"Seed {seed} breaks a promise. Shrunk:\n  {small}\n  {play(small).broken[0]}"


def features(schedule, counts):
    """What it has in any cluster, each two of the main ones, and how many of those it has."""
    setups = [each.setup for each in (schedule, *(schedule.waves.others if schedule.waves else ()))]

    def having(*names):
        return {name: any(getattr(setup, name) for setup in setups) for name in names}

    def made(*moves):
        return any(counts[f"move {move}"] for move in moves)

    main = having("leader", "checks", "hooks", "zones", "only", "windows")
    main |= {"waves": schedule.waves, "upgrade": counts["upgrades with a rollout open"]}
    found = [name for name, present in main.items() if present]
    others = {
        **having("step_down", "set_delay", "pause_after_zone", "last", "unlabelled", "disruption_budget"),
        "a pod that changed zone": counts["pods that changed zone"],
        "a wait at rest": counts["waits at rest"],
        "a failover at rest": counts["waits that failed over at rest"],
        "scaling": made("scale"),
        "a drain or another outside eviction": made("evict"),
        "a crash or a freeze": made("crash", "freeze"),
        "a database, zones, only and windows in one cluster": any(
            each.leader and each.checks and each.hooks and each.zones and each.only and each.windows for each in setups
        ),
    }
    pairs = [f"two features: {one} and {other}" for one, other in combinations(found, 2)]
    return [*found, *(name for name in others if others[name]), *pairs, f"{len(found)} of the {len(main)} features"]


def _breaks_first(promise, schedule):
    """A move on a set that shrinking has taken away is an error, after which other promises break too."""
    return [each.promise for each in play(schedule).broken[:1]] == [promise]


def _collect_seldom():
    gc.freeze()
    gc.set_threshold(50_000)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.simulation", description=__doc__)
    parser.add_argument("--schedules", type=int, help="how many to play (default: 10000, or 1 with --seed)")
    parser.add_argument("--seed", type=int, help="the first seed (default: 0)")
    parser.add_argument("--jobs", type=int, help="how many processes (default: one for each core)")
    parser.add_argument("--shrink-for", type=float, default=20, help="seconds for each failure (default: 20)")
    options = parser.parse_args()
    first, count = options.seed or 0, options.schedules or (10_000 if options.seed is None else 1)
    seeds = range(first, first + count)
    if count == 1:
        print(generate(first), *play(generate(first)).log, sep="\n")
    counts, failures, began = Counter(), 0, time.monotonic()
    released()
    with Pool(options.jobs, _collect_seldom) as pool:
        results = pool.imap(partial(judge, shrink_for=options.shrink_for), seeds)
        for done, (exercised, failure) in enumerate(results, 1):
            counts += exercised
            if failure:
                failures += 1
                print(failure, flush=True)
            if done % 500 == 0:
                print(f"{done} played", flush=True)
    for name, times in sorted(counts.items()):
        print(f"{times:8} {name}")
    print(f"{failures} of {count} schedules broke a promise, in {time.monotonic() - began:.0f} s.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
