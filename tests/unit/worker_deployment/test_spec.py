import re

import pytest

from steadyroll.model.base import InputError
from steadyroll.model.worker_deployment_spec import Restart, WorkerDeploymentTuning


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"maxUnavailablePerVersion": "2.5%"}, "maxUnavailablePerVersion: '2.5%' is not"),
        ({"maxUnavailablePerVersion": "101%"}, "'101%' is not"),
        ({"maxUnavailablePerVersion": True}, "True is not"),
        ({"maxSurgePerVersion": -1}, "maxSurgePerVersion: -1 is not"),
        ({"maxUnavailablePerVersion": 0, "maxSurgePerVersion": "0%"}, "both 0"),
        ({"maxSurgePerVersion": 0, "roles": {"target": {"maxUnavailable": 0}}}, "roles.target: maxUnavailable and"),
        ({"maxSurgePerVersion": 0, "buildIds": {"v2": {"maxUnavailable": 0}}}, "buildIds.'v2': maxUnavailable and"),
        ({"roles": {"curent": {}}}, "unknown role 'curent'; did you mean current?"),
        ({"roles": {"current": {"maxUnavailble": 1}}}, "did you mean maxUnavailable?"),
        ({"buildIds": {1.1: {}}}, "in quotes"),
    ],
)
def test_bad_limits_name_their_cause(given, words):
    with pytest.raises(InputError, match=re.escape(words)):
        WorkerDeploymentTuning.parse(given)


def test_a_count_in_quotes_is_a_count():
    assert WorkerDeploymentTuning.parse({"maxUnavailablePerVersion": "2"}).max_unavailable_per_version == 2


@pytest.mark.parametrize("payload", [None, {}])
def test_a_bare_restart_means_the_current_version(payload):
    assert Restart.of(payload).roles == ("current",)


@pytest.mark.parametrize("payload", [{"buildIds": []}, {"buildIds": "v1"}, {"roles": ["old"]}, "current"])
def test_an_unclear_restart_never_means_the_current_version(payload):
    with pytest.raises(InputError):
        Restart.of(payload)
