"""RollingUpdate sets, and sets that something else drives."""

import pytest

from steadyroll.core.lookups import CanI
from steadyroll.core.permissions import ADVANCE
from steadyroll.core.snapshot import Owner
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import ClusterResource, OwningCluster, RolloutOperator
from steadyroll.statefulset.snapshot import Strategy
from steadyroll.statefulset.steps import Remove
from tests.unit.statefulset.world import CRASHING, ROLLING_UPDATE, World, new, old, olds, statefulset


def native(*pods, **fields):
    return statefulset(*pods, **{"strategy": ROLLING_UPDATE, **fields})


def kinds(world):
    return [change.kind for change in world.patches]


def test_one_patch_takes_over_and_writes_images_and_the_strategy_comes_back():
    world = World(native(new(), new()), images={"main": "v3"})
    assert world.rolls().reason == Reason.COMPLETED
    assert kinds(world) == ["edit", "advance", "handBack"]
    assert (world.patches[0].take_over, world.patches[0].images) == (True, {"main": "v3"})
    assert (world.sets["cache"].strategy, world.sets["cache"].current_revision) == (ROLLING_UPDATE, "v3")


def test_the_last_message_says_whether_the_images_were_replaced_meanwhile():
    kept, changed = (World(native(new(), new()), images={"main": "v3"}) for _ in range(2))
    assert kept.rolls().message == "Replaced 2 pods of statefulset/cache."
    assert changed.removes() == ["cache-1"]
    changed.edit(images={"main": "v4"}, update_revision="v4")
    assert "The template of cache was changed, and no longer has the images" in changed.rolls().message


def test_a_rollout_with_skips_or_with_nothing_to_do_also_says_that_its_images_were_replaced():
    skipping = World(statefulset(new(), new()), images={"main": "v3"}, maintenance=[0])
    assert skipping.removes() == ["cache-1"]
    skipping.edit(images={"main": "v4"}, update_revision="v4")
    skipping.rolls()
    assert skipping.says(Reason.PODS_SKIPPED, "no longer has the images")

    reverted = World(statefulset(new(), new()), images={"main": "v3"})
    before = reverted.sets["cache"]
    assert isinstance(reverted.decide(), Remove)
    reverted.edit(images=before.images, update_revision=before.update_revision)
    assert reverted.says(Reason.NOTHING_TO_DO, "no longer has the images")


def test_a_set_with_nothing_to_do_is_not_taken_over():
    world = World(native(new(), new()))
    assert world.says(Reason.NOTHING_TO_DO)
    assert world.patches == []


def test_a_reverted_image_that_kubernetes_still_waits_for():
    world = World(native(old(), old(), new(**CRASHING), update_revision="v1", ordered=True))
    assert world.rolls().reason == Reason.COMPLETED
    assert (world.removed, kinds(world)) == (["cache-2"], ["edit", "handBack"])


def test_pods_below_the_partition_are_skipped_but_spend_budget_while_down():
    strategy = Strategy("RollingUpdate", partition=2)
    world = World(native(old(ready=False), *olds(3), strategy=strategy, first_ordinal=10))
    assert world.says(Reason.POD_UNAVAILABLE, "cache-10", "maintenance")
    assert world.warns("lifts its partition")
    world.mark("cache-10")
    world.state = world.state.but(spec=world.state.spec.but(wait_for_maintenance=False))
    assert world.rolls().reason == Reason.PODS_SKIPPED
    assert (world.removed, world.progress.skipped) == (["cache-13", "cache-12"], ("cache-10", "cache-11"))
    assert (kinds(world), world.sets["cache"].strategy) == (["edit", "handBack"], strategy)


def test_a_deferred_rollout_follows_templates_and_hands_back_at_last():
    world = World(native(*olds(3)), maintenance=[1])
    assert world.rolls().reason == Reason.IN_MAINTENANCE
    assert world.progress.phase is Phase.DEFERRED
    world.passes(86400)
    world.edit(update_revision="v3")
    assert world.rolls().reason == Reason.IN_MAINTENANCE
    assert world.removed == ["cache-2", "cache-0"] * 2
    world.unmark("cache-1")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.sets["cache"].strategy == ROLLING_UPDATE


@pytest.mark.parametrize("ending", ["skip", "cancel"])
def test_a_set_that_is_left_taken_over_says_so_and_is_put_right_later(ending):
    world = World(native(*olds(2)), maintenance=[0], waitForMaintenance=ending == "cancel")
    world.rolls()
    if ending == "cancel":
        world.cancel()
    assert world.warns("left on OnDelete", "release")
    assert world.start(release=True).says(Reason.RELEASE_REFUSED, "cache-0")
    assert world.sets["cache"].taken_over
    assert world.start().rolls().reason == Reason.COMPLETED
    assert world.sets["cache"].strategy == ROLLING_UPDATE


@pytest.mark.parametrize("strategy", [Strategy("OnDelete"), ROLLING_UPDATE], ids=["taken over", "a stale annotation"])
def test_release_hands_back_and_removes_nothing(strategy):
    world = World(statefulset(new(), new(), strategy=strategy, original=ROLLING_UPDATE), release=True)
    assert world.says(Reason.RELEASED)
    assert (world.sets["cache"].strategy, world.sets["cache"].original) == (ROLLING_UPDATE, None)


def test_cancelling_a_restart_hands_back():
    world = World(native(new(), new()), restart=True)
    world.removes()
    world.cancel()
    assert world.says(Reason.CANCELLED)
    assert world.sets["cache"].strategy == ROLLING_UPDATE


def test_a_reverted_switch_is_taken_again_once_for_each_revision():
    world = World(native(*olds(3), managers={"updateStrategy": ("argocd",)}))
    world.removes()
    for revision in ("v2", "v3"):
        world.edit(strategy=ROLLING_UPDATE, update_revision=revision)
        world.decide()
        assert world.sets["cache"].taken_over
    world.edit(strategy=ROLLING_UPDATE)
    assert world.says(Reason.CHANGE_REVERTED, "argocd", "rolling it by itself")


def test_a_stale_current_revision_is_advanced():
    world = World(statefulset(new(), new()))
    assert world.says(Reason.NOTHING_TO_DO)
    assert world.sets["cache"].current_revision == "v2"


def test_or_warned_of_without_the_right():
    world = World(statefulset(new(), new()))
    world.lookup_results[CanI(ADVANCE.permissions[0])] = False
    assert world.warns("currentRevision", "rights.advanceRevision")
    assert (world.progress.phase, world.patches) == (Phase.COMPLETED, [])


def test_a_set_with_an_owner_is_blocked_unless_told_otherwise():
    world = World(native(*olds(2), owner=Owner("example.com/v1", "Database", "main", "u")))
    assert world.says(Reason.OTHER_DRIVER, "Database main", "ignoreOtherDriver")
    assert (world.leases, world.patches) == ({}, [])
    assert world.start(ignoreOtherDriver=True).removes() == ["cache-1"]


@pytest.mark.parametrize(
    ("label", "operator", "removed"),
    [("rollout-group", "op", []), ("rollout-group", None, ["cache-1"]), ("steadyroll/group", "op", ["cache-1"])],
)
def test_rollout_operator_blocks_only_its_own_sets(label, operator, removed):
    world = World(statefulset(*olds(2), labels={label: "g"}))
    world.lookup_results[RolloutOperator] = operator
    assert world.removes() == removed


def test_nobody_is_told_to_remove_a_rollout_operator_that_another_zone_needs():
    leader = "grafana.com/rollout-downscale-leader"
    zone_a = statefulset(*olds(2), name="a", labels={"rollout-group": "g"})
    zone_b = statefulset(*olds(2), name="b", labels={"rollout-group": "g"}, annotations={leader: "a"})
    world = World(zone_a, zone_b, name="a")
    world.lookup_results[RolloutOperator] = "op"
    assert world.says(Reason.OTHER_DRIVER, leader)
    assert "Remove" not in world.progress.message


def victoria(component="vmstorage", *, paused=True, acknowledged=True, uid="u", **spec):
    owner = Owner("operator.victoriametrics.com/v1beta1", "VMCluster", "main", "u")
    world = World(statefulset(*olds(3), owner=owner, labels={"app.kubernetes.io/name": component}), **spec)
    world.lookup_results[OwningCluster] = ClusterResource(uid, paused, acknowledged, (2,))
    return world


def test_victoria_metrics_rolls_only_while_its_operator_is_paused():
    assert victoria(paused=False).says(Reason.OTHER_DRIVER, "spec.paused")
    assert victoria(acknowledged=False).says(Reason.OTHER_DRIVER, "acknowledge")
    assert victoria(uid="another", ignoreOtherDriver=True).says(Reason.UNREADABLE_SETTING, "VMCluster main")
    assert victoria(images={"main": "v3"}).says(Reason.INVALID_INPUT, "revert the image")


def test_only_its_storage_sets_take_its_maintenance():
    storage, select = victoria(), victoria("vmselect")
    assert (storage.rolls().reason, select.rolls().reason) == (Reason.PODS_SKIPPED, Reason.COMPLETED)
    assert storage.warns("unpaused", "cache-2 is replaced")


@pytest.mark.parametrize(
    ("on_stall", "reason"), [("fail", Reason.FAILED_ON_STALL), ("rollback", Reason.NO_FORMER_REVISION)]
)
def test_a_restart_that_fails_hands_back_once_and_ends(on_stall, reason):
    world = World(native(new(), new()), restart=True, onStall=on_stall)
    world.rolls(bad={"v2"})
    world.passes(900)
    assert world.says(reason)
    assert kinds(world) == ["edit", "handBack"]
