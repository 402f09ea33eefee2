"""`make test-node`: downloads what is missing, starts a real node, and runs pytest there with these arguments."""

import io
import sys
from contextlib import redirect_stdout

import pytest

from tests.node.harness import launch

ARGS = ["--override-ini=testpaths=tests/node", *sys.argv[1:]]


class Selection:
    """A pytest plugin that notes the `prepare` function of each selected test's module."""

    def __init__(self):
        self.preparations = set()

    def pytest_collection_finish(self, session):
        self.preparations = {item.module.prepare for item in session.items if hasattr(item.module, "prepare")}


async def main():
    selection = Selection()
    with redirect_stdout(io.StringIO()) as output:
        code = pytest.main([*ARGS, "--collect-only", "--numprocesses=0"], plugins=[selection])
    if code:
        print(output.getvalue())
        return code
    for prepare in selection.preparations:
        await prepare()
    return await launch.run(sys.executable, "-m", "pytest", *ARGS)


if __name__ == "__main__":
    launch.main(main)
