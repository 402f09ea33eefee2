"""From the API's JSON to the snapshot, for statuses that the simulated kubelet does not write."""

import pytest

from steadyroll.kube.api import without_specs
from steadyroll.kube.parse import parse_pdb, parse_pod, parse_set

STARTED, LATER = "2030-01-01T00:00:00Z", "2030-01-01T00:05:00Z"


def raw_pod(status, name="cache-1", owner=("StatefulSet", "cache")):
    owners = [{"apiVersion": "apps/v1", "kind": owner[0], "name": owner[1], "uid": "o", "controller": True}]
    meta = {"name": name, "uid": "u", "resourceVersion": "1", "creationTimestamp": STARTED, "ownerReferences": owners}
    return {"metadata": {**meta, "labels": {"app": "cache"}}, "spec": {}, "status": status}


def unready(since, state, ready="False"):
    conditions = [{"type": "Ready", "status": ready, "lastTransitionTime": since}]
    return {"phase": "Running", "startTime": STARTED, "conditions": conditions, "containerStatuses": [{"state": state}]}


UNREADY = {
    "booting": (unready(STARTED, {"running": {}}), True, None),
    "catching up": (unready(LATER, {"running": {}}), False, None),
    "its node is lost": (unready(LATER, {"running": {}}, "Unknown"), False, None),
    "exited": (unready(LATER, {"terminated": {"reason": "OOMKilled"}}), False, "OOMKilled"),
    "its sidecar crashes": (
        unready(LATER, {"running": {}}) | {"initContainerStatuses": [{"state": {"waiting": {"reason": "BackOff"}}}]},
        False,
        "BackOff",
    ),
    "it fits no node": (
        {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]},
        True,
        "Unschedulable",
    ),
}


@pytest.mark.parametrize(("status", "never_ready", "trouble"), UNREADY.values(), ids=UNREADY)
def test_unready_pods(status, never_ready, trouble):
    pod = parse_pod(raw_pod(status))
    assert (pod.ready, pod.never_ready, pod.trouble) == (False, never_ready, trouble)


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("cache-7d9f-x2k", ("ReplicaSet", "cache-7d9f")),
        ("cache-1-0", ("StatefulSet", "cache")),
        ("cache-01", ("StatefulSet", "cache")),
    ],
)
def test_pods_that_are_no_ordinal(name, owner):
    assert parse_pod(raw_pod({}, name, owner)) is None


@pytest.mark.parametrize(
    ("selector", "covers"),
    [
        (None, False),
        ({}, True),
        ({"matchLabels": {"app": "db"}}, False),
        ({"matchExpressions": [{"key": "app", "operator": "In", "values": ["db", "cache"]}]}, True),
        ({"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["a"]}]}, True),
        ({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}, False),
    ],
)
def test_disruption_budget_selectors(selector, covers):
    budget = parse_pdb({"metadata": {"name": "b", "uid": "b", "resourceVersion": "1"}, "spec": {"selector": selector}})
    assert budget.covers(parse_pod(raw_pod({}))) is covers


@pytest.mark.parametrize(
    "message",
    [
        'env[0]: Invalid value: "hunter2": no',
        'Forbidden: may not change\n- "value": "hunter2"',
        'bad: {"env":"hunter2"}',
    ],
)
def test_a_servers_message_loses_what_it_quotes_of_a_spec(message):
    assert "hunter2" not in without_specs(message) != ""


def waiting(reason, message):
    return {"containerStatuses": [{"name": "main", "state": {"waiting": {"reason": reason, "message": message}}}]}


KILLED = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "what the container wrote"}}
CAUSES = {
    "it is only starting": (waiting("ContainerCreating", None), {}, {}, None),
    "a Secret is missing": (
        waiting("CreateContainerConfigError", "no secret"),
        {},
        {},
        "container main waits: no secret",
    ),
    "it was killed": (
        {"containerStatuses": [{"name": "main", "ready": False, "lastState": KILLED}]},
        {},
        {},
        "container main last exited with code 137 (OOMKilled)",
    ),
    "it was evicted": ({"reason": "Evicted", "message": "Low on disk."}, {}, {}, "Evicted: Low on disk"),
    "a readiness gate is not met": (
        {"containerStatuses": [{"name": "main", "ready": True}]},
        {"readinessGates": [{"conditionType": "lb/healthy"}]},
        {},
        "its readiness gate lb/healthy is not True",
    ),
    "a finalizer keeps it": ({}, {}, {"deletionTimestamp": LATER, "finalizers": ["a/b"]}, "the finalizer a/b keeps it"),
}


@pytest.mark.parametrize(("status", "spec", "metadata", "cause"), CAUSES.values(), ids=CAUSES)
def test_the_cause_that_a_pod_gives(status, spec, metadata, cause):
    raw = raw_pod(status)
    assert parse_pod(raw | {"spec": spec, "metadata": raw["metadata"] | metadata}).cause == cause


@pytest.mark.parametrize(
    ("rolling", "read_as"), [('{"partition": 2}', "RollingUpdate"), ('{"partiton": 2}', ""), ('{"partition": -3}', "")]
)
def test_an_original_strategy_that_could_not_be_handed_back_is_unreadable(rolling, read_as):
    annotations = {"steadyroll/original-strategy": f'{{"type": "RollingUpdate", "rollingUpdate": {rolling}}}'}
    meta = {"name": "cache", "uid": "u", "resourceVersion": "1", "annotations": annotations}
    raw = {"metadata": meta, "spec": {"selector": {}, "template": {"spec": {"containers": []}}}}
    assert parse_set(raw).original.type == read_as
