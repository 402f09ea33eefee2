from datetime import timedelta

import pytest

from steadyroll.core.ledger import Refusal
from steadyroll.core.state import PauseRequest
from steadyroll.worker_deployment.plan.limits import REVERTS_BEFORE_BACKOFF
from tests.unit.worker_deployment.builders import RECREATE, Scene, owner, resource, version, writes


def test_a_build_id_wins_over_a_role_and_a_role_over_the_default_field_by_field():
    scene = Scene(
        *map(version, ("v0", "v1", "v2", "unlisted")),
        resources=(resource(target="v2", deprecated=["v0"]),),
        maxUnavailablePerVersion=1,
        roles={"target": {"maxUnavailable": 2, "maxSurge": 3}, "deprecated": {"maxUnavailable": "100%"}},
        buildIds={"v2": {"maxUnavailable": 0}},
    )
    assert writes(scene.plan()) == {
        "v0": {"maxUnavailable": "100%"},
        "v1": {"maxUnavailable": 1},
        "v2": {"maxUnavailable": 0, "maxSurge": 3},
        "unlisted": {"maxUnavailable": 1},
    }


def test_the_current_version_does_not_get_the_limits_of_a_target():
    assert Scene(roles={"target": {"maxUnavailable": "100%"}}).plan().step.reason == "LimitsHold"


def test_the_build_id_in_the_status_beats_a_shortened_label():
    scene = Scene(version("shortened", name="orders-v1", uid="v1"), buildIds={"v1": {"maxUnavailable": 7}})
    assert writes(scene.plan()) == {"v1": {"maxUnavailable": 7}}


@pytest.mark.parametrize("fields", [{"owner": None}, {"owner": owner("namesake")}, {"terminating": True}])
def test_a_deployment_that_the_resource_does_not_control_is_no_version(fields):
    progress = Scene(version(max_unavailable="25%", **fields)).plan().progress
    assert (progress.reason, progress.versions) == ("LimitsHold", ())


@pytest.mark.parametrize(
    ("replicas", "surge", "in_pods"), [(40, "25%", (2, 10)), (10, "25%", (0, 3)), (10, 0, (1, 0)), (0, 0, (0, 0))]
)
def test_limits_show_in_pods_as_kubernetes_rounds_them(replicas, surge, in_pods):
    (shown,) = Scene(version(replicas=replicas, max_surge=surge)).plan().progress.versions
    assert (shown.max_unavailable, shown.max_surge) == in_pods


@pytest.mark.parametrize(
    ("deployment", "spec", "words"),
    [
        (version(replicas=10), {}, "5% of the 10 pods of orders-v1 rounds down to 0, so a restart needs room"),
        (version(replicas=10, max_surge=0), {}, "Kubernetes lets 1 go"),
        (version(paced=False), {}, "spec.minReadySeconds of WorkerDeployment orders"),
        (version(**RECREATE), {}, "orders-v1 is Recreate"),
        (version(), {"buildIds": {"v9": {"maxUnavailable": 1}}}, "no version 'v9'"),
    ],
)
def test_warnings(deployment, spec, words):
    progress = Scene(deployment, **spec).plan().progress
    (warning,) = progress.warnings
    assert progress.phase == "Enforcing"
    assert words in warning


def test_a_version_without_pods_needs_no_warning():
    assert Scene(version(replicas=0, paced=False)).plan().progress.warnings == ()


def fight(scene):
    """The rival is so quick that no plan sees the limits hold."""
    scene.change(max_unavailable="25%", managers={"maxUnavailable": "rival", "maxSurge": "bystander"})
    undone = 0
    while (decision := scene.plan(after=1)).step.kind == "limit":
        scene.wrote(decision.step)
        undone += 1
    return undone, decision


def test_a_fight_is_named_and_backed_off_from_for_longer_each_time():
    scene, waits = Scene(), []
    scene.plan()
    undone, decision = fight(scene)
    assert (undone, decision.progress.phase) == (REVERTS_BEFORE_BACKOFF, "Blocked")
    assert "The field manager 'rival' keeps" in decision.step.message
    for _ in range(8):
        waits.append((decision.step.retry_at - scene.now) / timedelta(minutes=1))
        scene.now = decision.step.retry_at
        undone, decision = fight(scene)
        assert undone == 1
    assert waits == [0.5, 1, 2, 4, 8, 16, 30, 30]


def test_drift_now_and_then_is_never_a_fight():
    scene = Scene()
    scene.plan()
    scene.change(max_unavailable="25%")
    for _ in range(3 * REVERTS_BEFORE_BACKOFF):
        step = scene.plan(after=600).step
        assert step.kind == "limit"
        scene.wrote(step)


def test_a_fight_ends_when_the_rival_writes_the_same_value():
    scene = Scene()
    fight(scene)
    scene.change(max_unavailable="5%")
    assert scene.plan().progress.phase == "Enforcing"


def test_a_refused_write_backs_off_but_holds_back_no_new_version():
    scene = Scene(version(max_unavailable="25%"))
    subject = scene.plan().step.subject
    refusal = Refusal(cause="refused", subject=subject, message="a policy says no", at=scene.now, tries=9)
    scene.state = scene.state.but(ledger=scene.state.ledger.but(refusal=refusal))
    step = scene.plan().step
    assert (step.kind, step.reason) == ("hold", "RequestRefused")
    scene.versions["v2"] = version("v2", max_unavailable="25%")
    assert "v2" in writes(scene.plan())


def test_limits_that_turn_unusable_later_block_and_do_not_end_the_rollout():
    scene = Scene(version(max_unavailable=0), maxUnavailablePerVersion=0)
    scene.plan()
    scene.versions["v2"] = version("v2", max_surge=0)
    progress = scene.plan().progress
    assert (progress.phase, progress.reason) == ("Blocked", "LimitUnusable")


def test_a_paused_rollout_undoes_no_drift():
    scene = Scene(version(max_unavailable="25%"))
    scene.state = scene.state.but(pause_request=PauseRequest.by("Paused."))
    assert (scene.plan().step.kind, scene.plan().progress.phase) == ("hold", "Paused")


def test_a_missing_right_blocks_only_when_there_is_something_to_write():
    scene = Scene()
    scene.may_patch = False
    assert scene.plan().step.reason == "LimitsHold"
    scene.change(max_unavailable="25%")
    assert scene.plan().step.reason == "MissingRight"
