import pytest

from steadyroll.cli.rollout_operator import reliance_facts
from steadyroll.core.snapshot import Workload


def zone(name="a", **fields):
    return Workload(name=name, uid=name, **fields)


@pytest.mark.parametrize(
    ("where", "key", "value"),
    [
        ("labels", "no-downscale", "true"),
        ("labels", "prepare-downscale", "true"),
        ("labels", "min-time-between-zones-downscale", "12h"),
        ("annotations", "rollout-downscale-leader", "c"),
        ("annotations", "rollout-mirror-replicas-from-resource-name", "template"),
        ("annotations", "rollout-delayed-downscale", "13h"),
        ("annotations", "rollout-force-replicas", "0"),
    ],
)
def test_each_key_that_needs_the_operator_is_named_once_with_its_sets(where, key, value):
    zones = [zone(name, **{where: {f"grafana.com/{key}": value}}) for name in "ab"]
    [fact] = reliance_facts([*zones, zone("c")], [])
    assert f"grafana.com/{key} on a and b," in fact


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": {"rollout-group": "ingester"}, "annotations": {"rollout-max-unavailable": "50"}},
        {"annotations": {"grafana.com/rollout-paused": "true"}},
        {"labels": {"grafana.com/no-downscale": "false", "grafana.com/min-time-between-zones-downscale": "0"}},
        {"annotations": {"grafana.com/no-downscale": "true"}},
    ],
)
def test_keys_that_steadyroll_reads_too_or_that_the_operator_ignores_are_not_named(fields):
    assert list(reliance_facts([zone(**fields)], [])) == []
