"""Whatever happens after a drain has begun, the pod is undrained or replaced, and progress says which is owed."""

import pytest

from steadyroll.core.lookups import CanI
from steadyroll.core.permissions import Permission
from steadyroll.model.reasons import Reason
from steadyroll.statefulset import lookups
from steadyroll.statefulset.calls import Answer
from tests.unit.statefulset.database import AFTER, CHECK, FAILED, HOOKS, Database, annotated
from tests.unit.statefulset.world import disruption_budget, olds, statefulset

DRAIN = {"workflow": {"type": "Drain", "taskQueue": "storage"}}


def drained(*settings, **spec):
    db = Database(3, HOOKS, *settings, **spec)
    assert db.calls == ["before cache-2"]
    db.answers()
    return db


def test_after_runs_as_soon_as_the_container_does_and_holds_the_slot():
    db = drained(delay="10s")
    db.removes()
    db.comes_back("cache-2", ready=False, runs=False)
    assert (db.calls, db.progress.after_owed) == ([], ("cache-2",))
    db.turns("cache-2", runs=True)
    assert db.calls == ["after cache-2"]
    db.turns("cache-2", ready=True)
    db.says(Reason.RUNNING_HOOK, "hooks.after (exec 'undrain') on cache-2")
    db.answers()
    db.says(Reason.DELAY)
    assert db.progress.after_owed == ()


def test_after_runs_again_if_the_container_restarts_during_the_delay():
    db = Database(2, AFTER, delay="10s")
    db.removes()
    db.comes_back("cache-1")
    db.answers()
    db.says(Reason.DELAY)
    db.turns("cache-1", ready=False, restarts=1)
    assert db.calls == ["after cache-1"]


def test_an_after_that_keeps_failing_blocks_and_then_stalls():
    db = Database(2, AFTER, readyTimeout="1m")
    db.failing_hooks = {"after"}
    assert db.rolls(seconds=30).reason == Reason.HOOK_FAILING
    assert "hooks.after (exec 'undrain') fails on cache-1: exit code 1" in db.rolls(seconds=40).message
    assert (db.progress.reason, db.removed) == (Reason.READY_TIMEOUT, ["cache-1"])
    db.failing_hooks = set()
    assert db.rolls().reason == Reason.COMPLETED


def test_a_drain_may_fail_the_checks_and_make_the_pod_unready():
    db = Database([statefulset(*olds(3), ordered=True, annotations=annotated(CHECK, HOOKS))], readyTimeout="5s")
    assert db.calls == ["before cache-2"]
    db.turns("cache-2", ready=False)
    db.failing = {"cache-0", "cache-1"}
    db.says(Reason.RUNNING_HOOK)
    db.passes(9)
    db.says(Reason.RUNNING_HOOK)
    db.answers()
    assert [(pod.pod, pod.serving) for pod in db.decide().pods] == [("cache-2", True)]


@pytest.mark.parametrize(
    "stop",
    [
        lambda db: db.pause(),
        lambda db: db.cancel(),
        lambda db: db.mark("cache-2"),
        lambda db: db.edit(update_revision="v1"),
        lambda db: db.edit(annotations={**annotated(HOOKS), "grafana.com/rollout-paused": "true"}),
    ],
    ids=["pause", "cancel", "maintenance", "revert", "paused set"],
)
@pytest.mark.parametrize("ended", [True, False])
def test_a_pod_that_stays_is_undrained_once_before_has_ended(stop, ended):
    db = Database(3, HOOKS)
    assert db.calls == ["before cache-2"]
    if ended:
        db.answers()
    stop(db)
    if not ended:
        assert db.calls == ["before cache-2"]
        db.answers()
    assert db.plan().step.calls[0].hook == "after"
    assert not db.plan().progress.phase.closed
    assert db.plan().progress.after_owed == ("cache-2",)
    db.rolls()
    assert db.log[:2] == ["before cache-2", "after cache-2"]
    assert "cache-2" not in db.removed
    assert db.progress.after_owed == ()


def test_a_refused_eviction_undrains_the_pod_and_a_dry_run_keeps_it_so():
    db = drained()
    db.decide()
    db.is_refused("Cannot evict pod as it would violate the pod's disruption budget.")
    db.lookup_results[lookups.EvictionRefusal] = "Cannot evict pod as it would violate the pod's disruption budget."
    assert db.calls == ["after cache-2"]
    assert db.rolls().reason == Reason.DISRUPTION_BUDGET
    assert db.log == ["before cache-2", "after cache-2"]


@pytest.mark.parametrize(("may_list", "at_once"), [(True, 2), (False, 1)])
def test_no_more_pods_are_drained_than_the_budget_allows(may_list, at_once):
    db = Database(5, HOOKS, maxUnavailable=4)
    db.pdbs = (disruption_budget(allowed=2, width=2),) * may_list
    db.lookup_results[CanI(Permission("list", "poddisruptionbudgets", "policy"))] = may_list
    assert len(db.calls) == at_once
    db.answers()
    db.pdbs = (disruption_budget(allowed=0, width=2),) * may_list
    assert len(db.removes()) == at_once


def test_a_before_that_fails_is_undone_each_time_and_stalls():
    db = Database(2, HOOKS, readyTimeout="1m", onStall="fail")
    db.failing_hooks = {"before"}
    assert db.rolls(seconds=30).reason == Reason.HOOK_FAILING
    assert db.rolls().reason == Reason.FAILED_ON_STALL
    assert db.log == ["before cache-1", "after cache-1"] * 6


@pytest.mark.parametrize("spec", [{}, {"release": True}])
def test_after_a_terminate_the_next_run_gives_before_its_time_and_undrains(spec):
    db = Database(3, HOOKS)
    assert db.calls == ["before cache-2"]
    db.start(**spec)
    assert (db.calls, db.progress.after_owed) == ([], ("cache-2",))
    db.passes(20)
    assert db.calls == ["after cache-2"]
    assert db.rolls().reason == (Reason.RELEASED if spec else Reason.COMPLETED)


def test_an_after_from_input_is_run_by_a_release_that_lacks_it():
    db = Database(2, hooks={"before": DRAIN, "after": DRAIN})
    db.answers()
    db.removes()
    db.start(release=True)
    db.says(Reason.FINISHING_HOOKS, "cache-1")
    assert db.rolls().reason == Reason.RELEASED
    assert db.log == ["before cache-1", "remove cache-1", "after cache-1"]


def test_a_pod_is_not_undrained_while_its_removal_may_land():
    db = drained()
    db.loses_reply()
    db.pause()
    assert db.calls == []
    db.passes(45)
    assert db.calls == ["after cache-2"]


def test_a_drained_pod_that_someone_else_removes_gets_after_on_its_replacement():
    db = drained()
    db.pause()
    db.comes_back("cache-2")
    assert db.calls == ["after cache-2"]
    assert db.state.calls[0].uid == db.pods["cache-2"].uid


def test_a_cancel_waits_for_after_on_a_replacement_unless_that_cannot_start():
    db = drained()
    db.removes()
    db.cancel()
    db.says(Reason.FINISHING_HOOKS, "cache-2")
    db.comes_back("cache-2", ready=False, runs=False, trouble="ContainerCreating")
    db.says(Reason.FINISHING_HOOKS)
    db.turns("cache-2", trouble="ImagePullBackOff")
    db.says(Reason.CANCELLED)
    assert db.progress.after_owed == ("cache-2",)
    assert any("still owed on cache-2" in each for each in db.progress.warnings)
    db.start(release=True).says(Reason.RELEASE_REFUSED, "cache-2")
    db.turns("cache-2", runs=True)
    assert db.start(release=True).rolls().reason == Reason.RELEASED
    assert db.log[-1] == "after cache-2"


def test_an_unreadable_annotation_forgets_no_drain_and_a_removed_hook_does():
    db = drained()
    db.edit(annotations=annotated("hooks: ["))
    assert db.rolls(seconds=30).reason == Reason.UNREADABLE_SETTING
    assert db.progress.after_owed == ("cache-2",)
    db.edit(annotations={})
    assert db.rolls().reason == Reason.COMPLETED
    assert not any(each.startswith("after") for each in db.log)


def test_a_drained_pod_in_maintenance_that_never_answers_holds_no_other():
    db = drained()
    db.mark("cache-2")
    db.turns("cache-2", ready=False, runs=False)
    assert db.rolls().reason == Reason.PODS_SKIPPED
    assert (db.removed, db.progress.after_owed) == (["cache-1", "cache-0"], ("cache-2",))


def test_a_workflow_that_drains_is_cancelled_by_a_pause_and_stalls_if_it_never_ends():
    db = Database(2, hooks={"before": DRAIN}, readyTimeout="1m")
    db.says(Reason.RUNNING_HOOK, "workflow 'Drain'")
    db.passes(60)
    db.says(Reason.HOOK_TIMEOUT, "still runs")
    assert db.state.ledger.unwanted == ()
    db.pause()
    db.says(Reason.PAUSED)
    assert db.state.ledger.unwanted == ("cache-1",)


def test_a_queue_that_the_worker_does_not_list_is_refused():
    given = Database(2, hooks={"after": DRAIN})
    annotation = Database(2, "hooks: {after: {workflow: {type: Drain, taskQueue: storage}}}")
    for db, reason in ((given, Reason.INVALID_INPUT), (annotation, Reason.UNREADABLE_SETTING)):
        db.lookup_results[lookups.MayStartOn] = False
        db.says(reason, "'storage'", "--hook-task-queues")


def test_a_missing_program_is_named_at_once():
    db = Database(2, HOOKS)
    db.answers(Answer(passed=False, said="container main has no program 'drain'", fault="missing"))
    db.says(Reason.HOOK_FAILING, "no program 'drain'")


def test_a_new_template_replaces_a_ready_replacement_at_once_only_if_after_keeps_failing():
    db = Database(2, AFTER)
    db.removes()
    db.comes_back("cache-1")
    db.edit(update_revision="v3")
    assert db.calls == ["after cache-1"]
    db.answers(FAILED)
    db.says(Reason.RUNNING_HOOK)
    db.passes(10)
    db.answers(FAILED)
    assert db.removes() == ["cache-1"]


def test_an_after_workflow_is_cancelled_once_the_hook_is_corrected():
    db = Database(2, "hooks: {after: {workflow: {type: Typo, taskQueue: storage}}}")
    db.removes()
    db.comes_back("cache-1")
    assert (db.calls, db.state.ledger.unwanted) == (["after cache-1"], ())
    db.edit(annotations=annotated(AFTER))
    assert (db.calls, db.state.ledger.unwanted) == (["after cache-1"], ("cache-1",))


def test_after_a_terminate_no_after_starts_while_the_workflow_that_drains_is_open():
    db = Database(2, AFTER, hooks={"before": DRAIN})
    assert db.calls == ["before cache-1"]
    db.start()
    db.lookup_results[lookups.IsOpen] = True
    db.passes(60)
    db.says(Reason.RUNNING_HOOK, "Workflow steadyroll/default/pod/cache-1/", "terminate it")
    assert db.calls == []
    db.lookup_results[lookups.IsOpen] = False
    assert db.calls == ["after cache-1"]


def test_a_drained_pod_is_named_when_its_set_is_gone_or_the_next_rollout_is_blocked():
    orphaned, blocked = drained(), drained()
    del orphaned.sets["cache"]
    orphaned.says(Reason.NOT_FOUND)
    blocked.start().lookup_results[CanI] = False
    blocked.says(Reason.MISSING_RIGHT)
    assert orphaned.progress.after_owed == blocked.progress.after_owed == ("cache-2",)


def test_a_rollout_that_fails_on_a_stall_begins_no_further_drain():
    db = Database(2, HOOKS, readyTimeout="5s", onStall="fail")
    for _ in range(2):
        db.passes(30)
        db.answers(FAILED)
        db.answers()
    db.says(Reason.FAILED_ON_STALL)
    assert db.log == ["before cache-1", "after cache-1"] * 2


def test_the_wait_for_a_lost_removal_does_not_use_up_the_time_for_after():
    db = drained(readyTimeout="5s")
    db.loses_reply()
    db.cancel()
    db.decide()
    db.passes(45)
    assert db.rolls().reason == Reason.CANCELLED
    assert db.log == ["before cache-2", "after cache-2"]
