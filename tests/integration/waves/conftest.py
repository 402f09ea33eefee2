from functools import partial

import pytest

from tests.support.waves import child_of, start_waves


@pytest.fixture
def waves(cluster, temporal, worker):
    """`await waves(["staging"], ["eu", "us"])` rolls these sets, on the shared worker."""
    return partial(start_waves, cluster, temporal, worker.task_queue)


@pytest.fixture
def child(cluster, temporal, worker):
    return partial(child_of, cluster, temporal, worker.task_queue)
