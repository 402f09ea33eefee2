"""What counts as a change, and as work."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from steadyroll.core.snapshot import Owner
from steadyroll.statefulset.lookups import ClusterResource, OwningCluster
from steadyroll.statefulset.snapshot import Pod, Snapshot, StatefulSet, Strategy
from steadyroll.watcher.assess import assess_sets, target_of
from steadyroll.watcher.changes import ChangeTracker
from tests.integration.watcher.watching import AUTO

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CACHE = StatefulSet(name="cache", uid="u", labels=AUTO, replicas=3, update_revision="new")
VM = Owner("operator.victoriametrics.com/v1beta1", "VMCluster", "vm", "vm-uid")


def assess(sts):
    """Of three old pods, whose VictoriaMetrics owner, if any, has pod 2 in maintenance."""
    pods = {f"cache-{n}": Pod(name=f"cache-{n}", uid=str(n), revision="old", created=NOW, ready=True) for n in range(3)}
    lookup_results = {OwningCluster(VM.api_version, VM.kind, VM.name): ClusterResource(VM.uid, True, True, (2,))}
    return assess_sets(
        target_of("prod", sts), Snapshot(sets=(sts,), pods={"u": pods}, lookup_results=lookup_results), NOW
    )


@pytest.mark.parametrize(
    ("edit", "is_a_change"),
    [
        ({"update_revision": "newer"}, True),
        ({"annotations": {"steadyroll/spec": "delay: 1s"}}, True),
        ({"uid": "recreated"}, True),
        ({"labels": {}}, True),
        ({"strategy": Strategy("RollingUpdate")}, True),
        ({"replicas": 5, "generation": 2}, False),
        ({"annotations": {"rollout-delay": "1s", "steadyroll/maintenance": "1"}}, False),
        ({"labels": {}, "annotations": AUTO}, False),
    ],
)
def test_change(edit, is_a_change):
    assert (replace(CACHE, **edit).change != CACHE.change) == is_a_change


def test_the_fingerprint_is_the_same_in_every_release():
    assert CACHE.change == "0ab82e5d5084c66b"


@pytest.mark.parametrize(
    ("edit", "outdated", "excused"),
    [
        ({}, {0, 1, 2}, set()),
        ({"replicas": 2}, {0, 1}, set()),
        ({"annotations": {"steadyroll/maintenance": "1"}}, {0, 1, 2}, {1}),
        ({"annotations": {"steadyroll/spec": "maintenance: [0]"}}, {0, 1, 2}, {0}),
        ({"annotations": {"grafana.com/rollout-paused": "true"}}, {0, 1, 2}, {0, 1, 2}),
        ({"owner": VM, "labels": AUTO | {"app.kubernetes.io/name": "vmstorage"}}, {0, 1, 2}, {2}),
    ],
)
def test_work(edit, outdated, excused):
    found = assess(replace(CACHE, **edit))
    assert [(each.outdated, each.excused) for each in found.candidates] == [(outdated, excused)]
    assert found.input == {"namespace": "prod", "name": "cache", "uid": "u", "auto": True}


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ({"labels": {}}, None),
        ({"labels": {}, "strategy": Strategy("RollingUpdate")}, None),
        ({"generation": 2}, None),
        ({"strategy": Strategy("RollingUpdate")}, "kubectl patch statefulset cache -n prod"),
        ({"annotations": {"steadyroll/spec": "restart: true"}}, "restart can only be given as a rollout's input"),
        ({"annotations": {"steadyroll/maintenance": "1-3"}}, "not a list of ordinals"),
        ({"annotations": {"steadyroll/group": "a b"}}, "steadyroll/group cannot be used"),
        ({"annotations": {"steadyroll/group": "db", "steadyroll/spec": "last: [0]"}}, "ordinal 0 is ambiguous"),
    ],
)
def test_no_start(edit, problem):
    found = assess(replace(CACHE, **edit))
    assert found.input is None
    assert [problem in each.message and "cache" in each.message for each in found.problems] == [True] * bool(problem)


@pytest.mark.parametrize(
    ("story", "returned"),
    [("AB", {}), ("ABC", {}), ("ABA", {"cache": 3}), ("A-A", {"cache": 3}), ("AB.A", {}), ("ABA.", {}), ("-A-", {})],
)
def test_a_change_and_its_undoing_between_two_looks(story, returned):
    """A letter is a revision, a dash the set without its label, and a dot a look."""
    changes = ChangeTracker()
    for version, event in enumerate(story, start=1):
        if event == ".":
            changes.reconciled("cache", version - 1)
        else:
            changes.see(replace(CACHE, version=version, update_revision=event, labels={} if event == "-" else AUTO))
    assert changes.returned(["cache"]) == returned
