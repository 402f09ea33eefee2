"""The leader goes last and alone, wherever it moves, and only once another pod leads."""

import pytest

from steadyroll.model.reasons import Reason
from tests.unit.statefulset.database import CHECK, FAILED, FINDS_LEADER, HOOKS, LEADER, PASSED, Database, annotated
from tests.unit.statefulset.world import new, old, olds, statefulset, zone


def test_it_goes_last_after_one_handover_to_an_updated_pod():
    db = Database(3, CHECK, LEADER, HOOKS, leader="cache-2")
    assert db.rolls().reason == Reason.COMPLETED
    turns = [f"{what} cache-{ordinal}" for ordinal in (1, 0, 2) for what in ("before", "remove", "after")]
    assert db.log == [*turns[:6], "stepDown cache-2", *turns[6:]]
    assert db.progress.leader == "cache-0"


def test_without_step_down_it_is_removed_last_once_no_slot_is_held():
    db = Database(3, FINDS_LEADER, leader="cache-2", maxUnavailable=3, last=[1])
    assert db.removes() == ["cache-0"]
    db.comes_back("cache-0")
    assert db.removes() == ["cache-1"]
    db.says(Reason.WAITING_FOR_POD)
    db.comes_back("cache-1")
    assert db.removes() == ["cache-2"]


def test_a_leader_that_moves_midway_is_followed():
    db = Database(4, LEADER, leader="cache-0")
    assert db.removes() == ["cache-3"]
    db.leaders = {"cache-2"}
    db.rolls()
    assert db.log == ["remove cache-3", "remove cache-1", "remove cache-0", "stepDown cache-2", "remove cache-2"]


@pytest.mark.parametrize(("leaders", "words"), [(set(), "no Ready pod leads"), ({"cache-0", "cache-1"}, "each claim")])
def test_with_none_or_several_no_serving_pod_goes(leaders, words):
    db = Database(3, LEADER, leader="cache-0")
    db.removes()
    db.leaders = leaders
    assert words in db.rolls(seconds=1000).message
    assert (db.progress.reason, db.progress.leader, db.log) == (Reason.NO_LEADER, None, ["remove cache-2"])


def test_a_step_down_that_does_nothing_is_repeated_with_each_candidate_and_stalls():
    db = Database([statefulset(new(), new(), old(), annotations=annotated(LEADER))], leader="cache-2", readyTimeout=30)
    candidates = []
    for _ in range(30):
        db.says(Reason.STEPPING_DOWN, "cache-2")
        candidates += [call.candidate for call in db.state.calls]
        db.answers(PASSED)
        db.passes(1)
    assert candidates == ["cache-0", "cache-1", "cache-0"]
    db.says(Reason.STEP_DOWN_TIMEOUT, "cache-2 stays")
    db.leaders = {"cache-0"}
    assert db.removes() == ["cache-2"]


def test_a_step_down_is_judged_by_the_next_reading_and_not_repeated_blindly():
    db = Database([statefulset(new(), old(), annotations=annotated(CHECK, LEADER))], leader="cache-1")
    assert db.calls == ["stepDown cache-1"]
    db.leaders = {"cache-0"}
    db.says(Reason.STEPPING_DOWN)
    db.answers(FAILED)
    db.leaders = set()
    db.passes(100)
    db.says(Reason.STEPPING_DOWN, "no Ready pod leads")
    db.leaders, db.failing = {"cache-0"}, {"cache-1"}
    db.says(Reason.WAITING_FOR_CHECK, "cache-1 fails")
    db.failing = set()
    db.removes()
    assert db.log == ["stepDown cache-1", "remove cache-1"]


def test_a_lone_pod_skips_the_step_down_even_if_its_drain_ends_its_lead():
    db = Database(1, LEADER, HOOKS, leader="cache-0")
    db.answers()
    db.leaders = set()
    db.turns("cache-0", ready=False)
    db.removes()
    assert db.log == ["before cache-0", "remove cache-0"]


def test_a_leader_whose_followers_are_all_in_maintenance_stays():
    db = Database(2, LEADER, leader="cache-1", maintenance=[0])
    db.says(Reason.POD_UNAVAILABLE, "nobody to hand over to")
    assert db.log == []


def test_with_a_leader_a_pod_that_is_down_in_maintenance_counts():
    def database(**spec):
        sts = statefulset(old(ready=False), old(), old(), annotations=annotated(LEADER))
        return Database([sts], leader="cache-1", maintenance=[0], **spec)

    database().says(Reason.POD_UNAVAILABLE, "maintenanceSpendsBudget")
    assert database(maintenanceSpendsBudget=False).removes() == ["cache-2"]


def test_a_group_has_one_leader_which_goes_after_every_set():
    db = Database([zone(name, *olds(2), annotations=annotated(LEADER)) for name in "abc"], leader="a-1")
    assert db.rolls().reason == Reason.COMPLETED
    assert db.removed == ["a-0", "b-1", "b-0", "c-1", "c-0", "a-1"]


def test_pause_after_followers_waits_for_a_person_before_the_handover():
    db = Database(3, LEADER, leader="cache-1", pauseAfter=["followers"], maxUnavailable=3)
    assert db.rolls().reason == Reason.CHECKPOINT
    assert db.log == ["remove cache-2", "remove cache-0"]
    db.resume()
    assert db.rolls().reason == Reason.COMPLETED


def test_a_selector_from_input_reads_labels():
    db = Database([statefulset(old(), old(), old(labels={"role": "primary"}))])
    db.start(leader={"selector": "role in (primary, master)"})
    db.rolls()
    assert db.removed == ["cache-1", "cache-0", "cache-2"]


def test_a_replacement_that_leads_hands_over_before_a_fix_reaches_it():
    db = Database(3, CHECK, LEADER, leader="cache-0")
    db.removes()
    db.comes_back("cache-2")
    db.leaders, db.failing = {"cache-2"}, {"cache-2"}
    db.edit(update_revision="v3")
    db.answers()
    db.removes()
    assert db.log == ["remove cache-2", "stepDown cache-2", "remove cache-2"]


def test_a_pod_that_begins_to_lead_while_it_is_drained_is_undrained():
    db = Database(3, LEADER, HOOKS, leader="cache-0")
    db.answers()
    db.leaders = {"cache-2"}
    assert db.rolls().reason == Reason.COMPLETED
    assert db.log[:3] == ["before cache-2", "after cache-2", "before cache-1"]


def test_a_lead_that_returns_long_after_a_handover_gets_a_new_timeout():
    db = Database([statefulset(new(), old(), annotations=annotated(CHECK, LEADER))], leader="cache-1", onStall="fail")
    db.answers()
    db.failing = {"cache-0"}
    assert db.rolls(seconds=1000).reason == Reason.CHECK_FAILING
    db.leaders, db.failing = {"cache-1"}, set()
    db.answers(PASSED)
    db.says(Reason.STEPPING_DOWN)
    assert db.log == ["stepDown cache-1"] * 2


def test_no_leader_after_a_step_down_is_a_stall_though_it_fails_the_checks_too():
    db = Database([statefulset(new(), old(), annotations=annotated(CHECK, LEADER))], leader="cache-1", readyTimeout=30)
    db.answers()
    db.leaders, db.failing = set(), {"cache-0"}
    assert db.rolls(seconds=40).reason == Reason.STEP_DOWN_TIMEOUT


def test_a_step_down_workflow_that_never_ends_is_cancelled_and_judged_by_a_reading():
    leader = "leader: {exec: {command: [leads]}, stepDown: {workflow: {type: Resign, taskQueue: storage}}}"
    db = Database([statefulset(new(), old(), annotations=annotated(leader))], leader="cache-1", onStall="fail")
    db.says(Reason.STEPPING_DOWN)
    db.leaders = {"cache-0"}
    db.passes(900)
    db.says(Reason.STEPPING_DOWN)
    assert db.state.ledger.unwanted == ("cache-1",)
    db.answers(FAILED)
    assert db.removes() == ["cache-1"]


def test_a_removal_that_got_no_reply_is_not_sent_again_once_its_pod_leads():
    db = Database(3, LEADER, HOOKS, leader="cache-0")
    db.answers()
    assert db.loses_reply() == ["cache-2"]
    db.leaders = {"cache-2"}
    db.says(Reason.RUNNING_HOOK, "cache-2 is drained and stays")
