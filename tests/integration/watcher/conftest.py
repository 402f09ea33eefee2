import pytest

from tests.integration.watcher.watching import Watching


@pytest.fixture
def watching(cluster, temporal, task_queue, start_worker):
    return Watching(cluster, temporal, task_queue, start_worker)
