"""Without a real node, its tests fail and say why. They are never skipped."""

import os
import subprocess
import sys

import pytest

from tests.node.harness.node import ATTACH
from tests.support.worker import ROOT


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (["tests.node"], "This machine cannot run a real node: "),
        (["pytest", "tests/node/test_node.py"], "needs a real node. Run: make test-node"),
    ],
    ids=["a machine without the programs", "plain pytest"],
)
def test_it_fails_with_the_cause(command, said, tmp_path):
    env = {name: value for name, value in os.environ.items() if name != ATTACH} | {"PATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-m", *command], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode != 0
    assert said in done.stdout + done.stderr
