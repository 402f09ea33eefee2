"""`python -m bench [NAME ...]` runs the benchmarks in `bench/cases`, one at a time, on an otherwise idle machine.

Each module there has `async def run(sandbox)`, which yields `Figure`s.
"""

import argparse
import asyncio
import importlib
import pkgutil
import sys

from bench import cases
from tests.support.shared import attach_or_start_sandbox


async def main(names: list[str]) -> int:
    missed = False
    async with attach_or_start_sandbox() as sandbox:
        for name in names:
            print(f"\n{name}", flush=True)
            async for figure in importlib.import_module(f"bench.cases.{name}").run(sandbox):
                print(f"  {figure}", flush=True)
                missed |= figure.missed
    return int(missed)


if __name__ == "__main__":
    known = [module.name for module in pkgutil.iter_modules(cases.__path__)]
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}; all by default")
    chosen = parser.parse_args().names
    if unknown := set(chosen) - set(known):
        parser.error(f"no benchmark {min(unknown)}; there are {', '.join(known)}")
    sys.exit(asyncio.run(main(chosen or known)))
