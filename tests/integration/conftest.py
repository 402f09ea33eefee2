from functools import partial

import pytest

from tests.support.port import Port
from tests.support.rollouts import start


@pytest.fixture
def roll(cluster, temporal, worker):
    """`await roll(delay="1s")` starts a rollout on the shared worker, and returns its `Run`."""
    return partial(start, cluster, temporal, worker.task_queue)


@pytest.fixture
def roll_own(cluster, temporal, task_queue):
    """The same for the workers of `start_worker`."""
    return partial(start, cluster, temporal, task_queue)


@pytest.fixture
def port():
    return Port()
