"""Plays seeded schedules, and shrinks each one that breaks a promise. `--seed N` replays one, with its log."""

import argparse
import sys
import time
from collections import Counter

from tests.simulation.schedule import generate, shrink
from tests.simulation.world import play


def explain(seed, result):
    promise = result.broken[0].promise
    small = shrink(generate(seed), lambda schedule: promise in play(schedule).promises)
    return f"Seed {seed} breaks a promise. Shrunk:\n  {small}\n  {play(small).broken[0]}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--schedules", type=int, help="how many to play (default: 10000, or 1 with --seed)")
    parser.add_argument("--seed", type=int, help="the first seed (default: 0)")
    options = parser.parse_args()
    first, count = options.seed or 0, options.schedules or (10_000 if options.seed is None else 1)
    counts, failed = Counter(), []
    for seed in range(first, first + count):
        result = play(generate(seed))
        counts += result.counts
        if count == 1:
            print(generate(seed), *result.log, *result.broken, sep="\n")
        if result.broken:
            failed.append(seed)
            print(explain(seed, result), flush=True)
    for name, times in sorted(counts.items()):
        print(f"{times:8} {name}")
    print(f"{count} schedules in {time.process_time():.0f} s of CPU. Seeds that broke a promise: {failed or 'none'}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
