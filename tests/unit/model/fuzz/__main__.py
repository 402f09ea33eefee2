"""`make fuzz` gives each parser many more inputs than `make test` does. They have the seeds N, N + 1 and so on.

An input is a good one with up to three mutations. It must be refused with a short message in plain words, or else
survive being stored and be planned with. The slowest time is CPU time, and includes the planning.
"""

import argparse
import secrets
import sys
import time
import traceback

from tests.unit.model.fuzz.cases import PARSERS, TooSlow, input_for, refusal_of


def fuzz(parser, seeds):
    """Returns the number of failures, and prints the first from each line of code."""
    accepted, slowest, failures = 0, (0, 0), []
    for seed in seeds:
        given, began = input_for(parser, seed), time.process_time()
        try:
            accepted += refusal_of(parser, given) is None
        except (Exception, TooSlow) as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            if (last.filename, last.lineno) not in failures:
                print(f"FAILED on {ascii(given)[:600]}\n{ascii(error)[:600]}")
                print(*traceback.format_tb(error.__traceback__, -3), sep="", end="")
                print(f"Again: python -m {__package__} {parser} --seed {seed} --inputs 1\n")
            failures.append((last.filename, last.lineno))
        slowest = max(slowest, (time.process_time() - began, seed))
    counts = f"{accepted:7} accepted {len(seeds) - accepted - len(failures):7} refused {len(failures):5} failed"
    print(f"{parser:20}{counts}   slowest: {slowest[0]:.3f} s, seed {slowest[1]}")
    return len(failures)


if __name__ == "__main__":
    command = argparse.ArgumentParser(
        prog=f"python -m {__package__}", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PARSERS)}; all by default")
    command.add_argument("--inputs", type=int, default=5000, metavar="N", help="for each; default: %(default)s")
    command.add_argument("--seed", type=int, default=secrets.randbelow(10**9), metavar="N", help="default: random")
    options = command.parse_args()
    if unknown := set(options.names) - set(PARSERS):
        command.error(f"no parser {min(unknown)}; there are {', '.join(PARSERS)}")
    sys.stdout.reconfigure(line_buffering=True)
    chosen = range(options.seed, options.seed + options.inputs)
    print(f"{options.inputs} seeds from {options.seed}")
    failed = sum(fuzz(name, chosen) for name in options.names or PARSERS)
    sys.exit(f"{failed} inputs failed." if failed else 0)
