"""Only an answer that has just passed lets a serving pod go, and a failing one gets no pod repaired."""

import pytest

from steadyroll.core.lookups import CanI
from steadyroll.core.permissions import Permission
from steadyroll.model.reasons import Reason
from steadyroll.statefulset import lookups
from tests.unit.statefulset.database import CHECK, FINDS_LEADER, HOOKS, LEADER, Database, annotated
from tests.unit.statefulset.world import CRASHING, new, old, olds, statefulset, zone


def test_any_member_that_fails_holds_every_turn():
    db = Database(3, CHECK, maxUnavailable=3)
    db.failing = {"cache-0"}
    db.says(Reason.CHECK_FAILING, "cache-2 stays", "cache-0 fails checks.0 (exec 'health'): exit code 1")
    db.passes(86400)
    db.asked.clear()
    db.says(Reason.CHECK_FAILING)
    assert db.asked == [("health", "cache-0")]
    db.failing = set()
    assert db.removes() == ["cache-2", "cache-1", "cache-0"]


def test_a_replacement_that_never_catches_up_keeps_its_slot_and_stalls():
    db = Database(3, CHECK, readyTimeout="1m", delay="10s")
    db.removes()
    db.comes_back("cache-2")
    db.failing = {"cache-2"}
    db.says(Reason.WAITING_FOR_CHECK, "cache-2 fails checks.0")
    db.passes(60)
    db.says(Reason.READY_TIMEOUT, "cache-2 fails checks.0")
    db.failing = set()
    # The delay counts from the check, not from Ready.
    assert (db.says(Reason.DELAY).until - db.now).total_seconds() == 10


def test_a_replacement_is_asked_again_only_at_the_end_of_its_delay():
    db = Database(3, CHECK, delay="10s")
    db.removes()
    db.comes_back("cache-2")
    db.says(Reason.DELAY)
    db.asked.clear()
    db.failing = {"cache-2"}
    db.passes(5)
    db.says(Reason.DELAY)
    assert db.asked == []
    db.passes(5)
    db.says(Reason.WAITING_FOR_CHECK, "cache-2")


def test_a_fix_reaches_the_replacement_that_fails_and_no_other_pod():
    db = Database(3, CHECK)
    db.removes()
    db.comes_back("cache-2")
    db.failing = {"cache-2", "cache-0"}
    db.says(Reason.WAITING_FOR_CHECK)
    db.edit(update_revision="v3")
    assert db.removes() == ["cache-2"]
    db.failing = {"cache-0"}
    assert db.rolls(seconds=1000).reason == Reason.CHECK_FAILING
    assert db.removed == ["cache-2", "cache-2"]


def test_a_check_never_holds_back_a_repair():
    db = Database([statefulset(old(), old(**CRASHING), annotations=annotated(CHECK, LEADER, HOOKS))])
    db.failing = {"cache-0"}
    assert db.removes() == ["cache-1"]
    db.comes_back("cache-1")
    assert db.calls == ["after cache-1"]


def test_the_checks_are_asked_once_more_before_completed():
    db = Database(2, CHECK)
    for pod in ("cache-1", "cache-0"):
        assert db.removes() == [pod]
        db.comes_back(pod)
    db.failing = {"cache-1"}
    db.says(Reason.WAITING_FOR_CHECK, "No pod is left to replace", "cache-1")
    db.passes(10)
    db.says(Reason.CHECK_FAILING)
    db.failing = set()
    db.says(Reason.COMPLETED)


def test_followers_leaves_the_leader_out():
    db = Database(3, "checks: [{exec: {command: [health]}, pods: followers}]", FINDS_LEADER, leader="cache-0")
    db.failing = {"cache-0"}
    assert db.removes() == ["cache-2"]
    assert {pod for what, pod in db.asked if what == "health"} == {"cache-1", "cache-2"}


def test_next_asks_one_pod_once_the_one_before_it_is_gone():
    db = Database(3, "checks: [{exec: {command: [idle]}, pods: next, timeout: 1m}]", maxUnavailable=3)
    db.failing = {"cache-1"}
    assert db.removes() == ["cache-2"]
    db.says(Reason.WAITING_FOR_POD, "once cache-2 is gone")
    assert db.asked == [("idle", "cache-2")]
    del db.pods["cache-2"]
    db.comes_back("cache-2", ready=False)
    db.says(Reason.CHECK_FAILING, "cache-1")
    db.passes(60)
    db.says(Reason.CHECK_TIMEOUT, "1m")


def test_a_pause_does_not_count_towards_the_timeout_of_a_check():
    db = Database(2, "checks: [{exec: {command: [health]}, timeout: 1m}]", onStall="fail")
    db.failing = {"cache-0"}
    db.says(Reason.CHECK_FAILING)
    db.pause()
    db.says(Reason.PAUSED)
    db.passes(3600)
    db.resume()
    db.says(Reason.CHECK_FAILING)
    db.passes(60)
    db.says(Reason.FAILED_ON_STALL)


def test_a_pod_in_maintenance_is_asked_only_where_it_counts():
    cache = Database(3, CHECK, maintenance=[0])
    quorum = Database(3, CHECK, LEADER, leader="cache-1", maintenance=[0])
    wide = Database(5, CHECK, LEADER, leader="cache-1", maintenance=[0], maxUnavailable=2)
    cache.failing = quorum.failing = wide.failing = {"cache-0"}
    assert cache.removes() == ["cache-2"]
    quorum.says(Reason.CHECK_FAILING, "cache-0", "maintenanceSpendsBudget")
    assert wide.removes() == ["cache-4"]


def test_a_sibling_is_asked_its_own_checks_in_a_rollout_of_one_set():
    db = Database([zone("a", *olds(2)), zone("b", *olds(2), annotations=annotated(CHECK))], name="a")
    db.failing = {"a-0", "b-1"}
    db.says(Reason.CHECK_FAILING, "b-1")
    assert {pod for _, pod in db.asked} == {"b-0", "b-1"}
    assert db.warns("but not a.")


def test_in_an_undo_a_pod_that_fails_goes_first_and_undrained_once_another_leads():
    sts = statefulset(new(), new(), new(), annotations=annotated(CHECK, LEADER, HOOKS))
    db = Database([sts], undo=True)
    db.lookup_results[lookups.Revisions] = ("v1", "v2")
    db.failing = {"cache-0", "cache-1"}
    assert db.rolls().reason == Reason.NO_LEADER
    db.leaders = {"cache-0"}
    db.says(Reason.CHECK_FAILING)
    db.leaders = set()
    db.says(Reason.NO_LEADER)
    db.leaders = {"cache-0"}
    db.says(Reason.CHECK_FAILING)
    assert db.removes() == ["cache-1"]
    assert db.log == ["remove cache-1"]
    db.says(Reason.WAITING_FOR_POD)


def test_a_leader_that_fails_in_an_undo_hands_over_and_goes_before_any_healthy_pod():
    db = Database([statefulset(new(), new(), annotations=annotated(CHECK, LEADER))], leader="cache-1", undo=True)
    db.lookup_results[lookups.Revisions] = ("v1", "v2")
    db.failing = {"cache-1"}
    db.rolls()
    assert db.log == ["stepDown cache-1", "remove cache-1"]


def test_a_missing_right_is_named_before_any_write():
    db = Database(2, CHECK)
    db.lookup_results[CanI(Permission("create", "pods/exec"))] = False
    db.says(Reason.MISSING_RIGHT, "create pods/exec", "rights.execActions")
    assert not db.leases


@pytest.mark.parametrize(
    ("setting", "given"),
    [
        (CHECK, {"checks": []}),
        (LEADER, {"leader": {"selector": "role=primary"}}),
        (HOOKS, {"hooks": {}}),
        (HOOKS, {"hooks": {"before": {"workflow": {"type": "Nothing", "taskQueue": "storage"}}}}),
    ],
)
def test_input_cannot_replace_or_switch_off_what_the_annotation_has(setting, given):
    Database(2, setting).start(**given).says(Reason.INVALID_INPUT, next(iter(given)), "steadyroll/spec")


def test_a_setting_for_followers_needs_a_leader():
    Database(2, pauseAfter=["followers"]).says(Reason.INVALID_INPUT, "leader")
    Database(2, "pauseAfter: [followers]").says(Reason.UNREADABLE_SETTING, "no leader")
    Database(2, "checks: [{exec: {command: [x]}, pods: followers}]").says(Reason.UNREADABLE_SETTING, "no leader")


def test_a_rollout_without_actions_asks_nothing():
    db = Database(3, "delay: 1s")
    assert db.rolls().reason == Reason.COMPLETED
    assert db.asked == []
    assert db.log == ["remove cache-2", "remove cache-1", "remove cache-0"]


def test_a_rollout_with_nothing_to_replace_is_not_completed_while_a_check_fails():
    db = Database([statefulset(new(), annotations=annotated(CHECK))])
    db.failing = {"cache-0"}
    db.says(Reason.CHECK_FAILING)
    db.failing = set()
    db.says(Reason.NOTHING_TO_DO)
