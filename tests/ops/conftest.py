from functools import partial

import pytest

from tests.ops.port import Port
from tests.support.rollouts import start


@pytest.fixture
def roll(cluster, temporal, task_queue):
    """`await roll(delay="1s")` starts a rollout for the workers of `start_worker`."""
    return partial(start, cluster, temporal, task_queue)


@pytest.fixture
def port():
    return Port()
