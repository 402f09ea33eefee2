from datetime import timedelta

import pytest

from steadyroll.core.lease import Attempt, Lease, LeaseRecord
from steadyroll.core.state import PauseRequest
from tests.unit.worker_deployment.builders import ME, OVERDUE, RECREATE, ROLLED, ROLLING, Scene, resource, version


def three(**spec):
    return Scene(*map(version, ("v0", "v1", "v2")), resources=(resource(target="v2", deprecated=["v0"]),), **spec)


def begin(scene, build_id="v1", **status):
    step = scene.plan().step
    assert (step.kind, step.version.uid) == ("restart", build_id)
    scene.change(build_id, **ROLLING | status | {"restarted_at": step.stamp, "revision": step.revision + 1})
    return step


def states(scene):
    return {each.build_id: each.restart for each in scene.plan().progress.versions}


def test_limits_come_first():
    assert Scene(version(), version("v2", max_unavailable="25%"), restart=True).plan().step.kind == "limit"


def test_versions_go_one_at_a_time_and_the_rest_is_named():
    scene = three()
    scene.restart({"roles": ["current"], "buildIds": ["v0"]})
    begin(scene)
    assert states(scene) == {"v1": "Restarting", "v2": "LeftOut", "v0": "Queued"}
    assert scene.plan().step.kind == "hold"
    scene.change(**ROLLED)
    begin(scene, "v0")
    scene.change("v0", **ROLLED)
    assert scene.plan().step.message.endswith("Restarted orders-v1 and orders-v0. Left out of the restart: orders-v2.")


@pytest.mark.parametrize(
    "status",
    [
        ROLLED | {"observed": False},
        {"pods": 30, "updated": 30, "available": 30},
        {"pods": 41, "updated": 40, "available": 41},
        {"pods": 40, "updated": 40, "available": 39},
        OVERDUE | {"observed": False},
    ],
    ids=["unobserved", "too few new pods", "an old pod is left", "one is not available", "an earlier deadline"],
)
def test_it_waits_as_kubectl_rollout_status_does(status):
    scene = Scene(restart=True, enforce=False)
    begin(scene, **status)
    assert (scene.plan().step.kind, scene.plan().step.reason) == ("hold", "Restarting")


def test_a_write_that_never_landed_is_tried_again_with_the_same_stamp():
    scene = Scene(restart=True)
    assert scene.plan().step.stamp == scene.plan(after=60).step.stamp == "2026-01-01T00:00:00.000000Z"


@pytest.mark.parametrize("stamp", [None, "someone else's"])
def test_an_unheard_write_is_not_repeated_even_once_its_stamp_is_gone(stamp):
    scene = Scene(restart=True, enforce=False)
    assert scene.plan().step.kind == "restart"
    scene.change(revision=3, restarted_at=stamp)
    assert scene.plan().progress.phase == "Completed"


def test_paused_is_not_reported_while_an_unheard_write_may_land():
    scene = Scene(restart=True)
    scene.plan()
    ledger = scene.state.ledger.with_first_restart(lands_by=scene.now + timedelta(seconds=35))
    scene.state = scene.state.but(ledger=ledger, pause_request=PauseRequest.by("Paused."))
    assert scene.plan().progress.phase == "Rolling"
    assert scene.plan(after=35).progress.phase == "Paused"


@pytest.mark.parametrize(("seconds", "revision"), [(45, 1), (1, 2)], ids=["too late to land", "landed"])
def test_a_successor_is_not_paused_while_the_former_restart_may_land(seconds, revision):
    scene = Scene(paused=True)
    attempt = Attempt(pod="orders-v1", uid="v1", version=1, lands_by=scene.now + timedelta(seconds=45))
    scene.lease = Lease(scene.lease.name, "1", record=LeaseRecord(holder=ME.but(run_id="former"), attempts=(attempt,)))
    assert scene.plan().progress.phase == "Rolling"
    scene.change(revision=revision)
    assert scene.plan(after=seconds).progress.phase == "Paused"


def test_requests_merge_until_the_restart_is_tried_and_not_after():
    scene = Scene(restart=True)
    scene.restart({"buildIds": ["v1"]})
    first = begin(scene)
    assert len(scene.state.ledger.restarts) == 1
    scene.restart()
    assert scene.plan().step.kind == "hold"
    scene.change(**ROLLED)
    assert begin(scene).stamp != first.stamp


def test_a_stall_holds_the_queue_and_another_restart_is_a_way_out():
    scene = three()
    scene.restart({"roles": ["current", "target"]})
    begin(scene, **OVERDUE)
    assert scene.plan().progress.phase == "Stalled"
    scene.restart()
    begin(scene)
    assert states(scene) == {"v1": "Restarting", "v2": "Queued", "v0": "LeftOut"}


@pytest.mark.parametrize("undone", [False, True])
def test_a_restart_that_was_undone_ends_with_a_warning(undone):
    scene = Scene(restart=True, enforce=False)
    begin(scene, **OVERDUE)
    assert scene.plan().progress.phase == "Stalled"
    scene.change(**ROLLED | ({"revision": 3, "restarted_at": None} if undone else {}))
    progress = scene.plan().progress
    assert progress.phase == "Completed"
    assert ["pods from before it may still run" in each for each in progress.warnings] == [True] * undone


def test_someone_elses_restart_is_waited_for_until_it_stalls():
    scene = three(restart=True)
    scene.change("v0", **ROLLING)
    assert "orders-v1 goes after it" in scene.plan().step.message
    scene.change("v0", **OVERDUE)
    begin(scene)


@pytest.mark.parametrize(
    ("status", "phase"),
    [
        (ROLLING, "Rolling"),
        (OVERDUE, "Stalled"),
        (ROLLING | {"paused": True}, "Enforcing"),
        ({"revision": 2, "replicas": 60}, "Enforcing"),
        ({"available": 0, "progressing": "ProgressDeadlineExceeded"}, "Enforcing"),
    ],
    ids=["a restart", "a stalled one", "a paused one", "a scale-up", "a new build that crashes"],
)
def test_enforcing_means_that_no_restart_is_under_way(status, phase):
    scene = Scene()
    scene.change(**status)
    assert scene.plan().progress.phase == phase


def test_a_version_that_becomes_current_midway_is_not_restarted():
    scene = three(restart=True)
    begin(scene)
    scene.resources = (resource("v2", deprecated=["v0", "v1"]),)
    scene.change(**ROLLED)
    assert scene.plan().progress.phase == "Enforcing"


def test_a_recreate_deployment_is_not_restarted():
    progress = Scene(version(**RECREATE), restart=True, enforce=False).plan().progress
    assert (progress.phase, progress.versions[0].restart) == ("CompletedWithSkips", "LeftOut")


def test_a_restart_without_a_current_version_says_so():
    progress = Scene(resources=(resource(current=None),), restart=True).plan().progress
    assert (progress.phase, progress.warnings) == ("Enforcing", ("The restart found no current version.",))


def test_the_resource_vanishing_midway_is_a_failure():
    scene = Scene(restart=True)
    begin(scene)
    scene.resources = ()
    assert scene.plan().progress.phase == "Failed"


def test_cancelling_says_what_goes_on_and_what_does_not():
    scene = three()
    scene.restart({"roles": ["current", "target"]})
    begin(scene)
    scene.state = scene.state.but(cancelled=True)
    step = scene.plan().step
    assert step.message.endswith("Not restarted: orders-v2. Kubernetes finishes the restart of orders-v1.")
    assert step.release


def test_a_refusal_of_the_new_pods_is_quoted_before_the_progress_deadline():
    scene = Scene(restart=True)
    begin(scene, failure="forbidden: violates PodSecurity")
    assert "cannot create its pods: forbidden: violates PodSecurity" in scene.plan().step.message


def test_a_pause_says_that_kubernetes_goes_on_with_a_restart():
    scene = Scene(restart=True)
    begin(scene)
    scene.state = scene.state.but(pause_request=PauseRequest.by("Paused."))
    assert "kubectl rollout pause deployment/orders-v1" in scene.plan().progress.warnings[0]


def test_a_misspelt_pause_holds_a_restart():
    scene = Scene(restart=True, resources=(resource(annotations={"steadyroll/pause": "true"}),))
    assert scene.plan().step.reason == "UnreadableSetting"
