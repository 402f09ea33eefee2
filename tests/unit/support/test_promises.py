"""Each of the auditor's checks can fail, and only what the guarantees exempt is exempt."""

import pytest

from tests.support.audit import PodEvent
from tests.support.promises import Restart, broken, broken_by_restart
from tests.support.story import COMPLETE, EVERY, Ending, Story


class Tale:
    """Sets of three Ready pods on revision `old`, whose target is `new`."""

    def __init__(self, *owners, lag=0, **settings):
        self.story, self.events, self.uids = Story(lag=lag, ending=Ending("Cancelled")), [], {}
        for owner in owners:
            for setting, value in {"replicas": 3, "target": "new", **settings}.items():
                self.story.note(setting, owner, value)
            for ordinal in range(3):
                self.back(f"{owner}-{ordinal}", 0, "old")

    def enters(self, pod, state, at):
        self.events.append(PodEvent(pod[0], pod, self.uids[pod], state, at))

    def goes(self, pod, at, *, outside=False):
        self.enters(pod, "gone", at)
        if outside:
            self.story.outside.add(self.uids[pod])

    def back(self, pod, at, revision="new", state="ready"):
        self.uids[pod] = f"{pod}@{at}"
        self.story.revisions[self.uids[pod]] = revision
        self.enters(pod, state, at)

    @property
    def broken(self):
        return [each.promise for each in broken(self.events, self.story)]


@pytest.mark.parametrize(("budget", "verdict"), [(1, ["budget"]), (2, [])])
def test_two_pods_down_need_a_budget_of_two(budget, verdict):
    tale = Tale("a", budget=budget, lag=30)
    tale.goes("a-2", 10)
    tale.goes("a-1", 11)
    assert tale.broken == verdict


@pytest.mark.parametrize(("evicted", "verdict"), [(7, ["budget"]), (9, [])])
def test_an_outside_eviction_is_exempt_only_after_the_last_check(evicted, verdict):
    tale = Tale("a", lag=30)
    tale.story.checked[tale.uids["a-2"]] = 8
    tale.goes("a-0", evicted, outside=True)
    tale.goes("a-2", 10)
    assert tale.broken == verdict


def test_a_pod_in_maintenance_spends_no_budget_but_blocks_other_sets():
    tale = Tale("a", "b")
    tale.story.begin("maintenance", 1, "a-0")
    tale.enters("a-0", "unready", 2)
    tale.goes("a-2", 10)
    assert tale.broken == []
    tale.back("a-2", 11)
    tale.goes("b-2", 12)
    assert tale.broken == ["one zone"]


def test_lifted_maintenance_does_not_excuse_a_pod_that_the_rollout_then_took():
    tale = Tale("a", lag=30)
    tale.story.begin("maintenance", 1, "a-2")
    tale.story.end("maintenance", 9, "a-2")
    tale.goes("a-2", 10)
    tale.goes("a-1", 11)
    assert tale.broken == ["budget"]


@pytest.mark.parametrize(("flaps", "at", "verdict"), [(False, 19, ["budget"]), (False, 20, []), (True, 20, ["budget"])])
def test_a_replacement_holds_its_slot_until_ready_unbroken_for_the_delay(flaps, at, verdict):
    tale = Tale("a", delay=5)
    tale.goes("a-2", 10)
    tale.back("a-2", 15)
    if flaps:
        tale.enters("a-2", "unready", 16)
        tale.enters("a-2", "ready", 17)
    tale.goes("a-1", at)
    assert tale.broken == verdict


@pytest.mark.parametrize(("at", "verdict"), [(14, ["delay"]), (15, [])])
def test_removals_are_the_delay_apart_however_wide_the_budget(at, verdict):
    tale = Tale("a", delay=5, budget=3)
    tale.goes("a-2", 10)
    tale.goes("a-1", at)
    assert tale.broken == verdict


@pytest.mark.parametrize(
    ("window", "pod", "promise"),
    [("paused", None, "paused"), ("closed", None, "closed"), ("skipped", "a-2", "maintenance")],
)
@pytest.mark.parametrize("at", [4, 6, 9])
def test_nothing_goes_from_a_report_until_it_is_lifted(window, pod, promise, at):
    tale = Tale("a", lag=30)
    tale.story.begin(window, 5, pod)
    tale.story.end(window, 8, pod)
    tale.goes("a-2", at)
    assert tale.broken == ([promise] if at == 6 else [])


@pytest.mark.parametrize(("decided", "verdict"), [(4, []), (6, ["maintenance"])])
def test_maintenance_binds_the_next_decision_though_it_is_never_reported(decided, verdict):
    tale = Tale("a", lag=30)
    tale.story.begin("maintenance", 5, "a-2")
    tale.story.decided[tale.uids["a-2"]] = decided
    tale.goes("a-2", 10)
    assert tale.broken == verdict


@pytest.mark.parametrize("outside", [False, True])
@pytest.mark.parametrize(("at", "verdict"), [(19, ["budget"]), (20, [])])
def test_a_pod_is_unavailable_until_ready_for_min_ready_seconds(outside, at, verdict):
    tale = Tale("a", min_ready=5)
    tale.goes("a-2", 1, outside=outside)
    tale.back("a-2", 15)
    tale.goes("a-1", at)
    assert tale.broken == verdict


def test_an_updated_pod_stays_unless_it_is_restarted():
    tale = Tale("a", target="old")
    tale.goes("a-2", 10)
    assert tale.broken == ["updated"]
    tale.story.restartable.add(tale.uids["a-2"])
    assert tale.broken == []


def test_a_scale_down_and_a_repair_spend_no_budget():
    tale = Tale("a")
    tale.enters("a-0", "unready", 1)
    tale.enters("a-1", "unready", 1)
    tale.story.note("replicas", "a", 2, at=5)
    tale.goes("a-2", 6)
    tale.goes("a-0", 7)
    assert tale.broken == []


@pytest.mark.parametrize(("pod", "verdict"), [("a-1", ["budget"]), ("b-1", ["one zone"])])
@pytest.mark.parametrize("gone", [False, True])
def test_a_surplus_pod_is_down_until_it_is_gone(pod, verdict, gone):
    tale = Tale("a", "b")
    tale.story.note("replicas", "a", 2, at=5)
    tale.enters("a-2", "terminating", 6)
    if gone:
        tale.enters("a-2", "gone", 7)
    tale.goes(pod, 10)
    assert tale.broken == ([] if gone else verdict)


@pytest.mark.parametrize(
    ("returns", "at", "verdict"), [(None, 18, ["budget"]), (None, 20, []), (17, 21, ["budget"]), (17, 23, [])]
)
def test_the_delay_outlasts_scaling(returns, at, verdict):
    tale = Tale("a", delay=5)
    tale.goes("a-2", 10)
    tale.back("a-2", 15)
    tale.story.note("replicas", "a", 2, at=16)
    tale.goes("a-2", 16, outside=True)
    if returns:
        tale.story.note("replicas", "a", 3, at=returns)
        tale.back("a-2", returns + 1)
    tale.goes("a-1", at)
    assert tale.broken == verdict


@pytest.mark.parametrize(
    ("orphans", "at", "verdict"), [(True, 99, ["vanished"]), (False, 14, ["vanished"]), (False, 15, [])]
)
def test_a_deleted_set_holds_the_others_until_its_pods_have_been_gone_for_the_timeout(orphans, at, verdict):
    tale = Tale("a", "b")
    tale.story.ready_timeout = 10
    tale.story.note("replicas", "a", 0, at=5)
    for window in ("deleted", "missed"):
        tale.story.begin(window, 5, "a")
    for ordinal in range(0 if orphans else 3):
        tale.goes(f"a-{ordinal}", 5, outside=True)
    tale.goes("b-2", at)
    assert tale.broken == verdict


def test_no_pod_of_a_deleted_set_goes():
    tale = Tale("a")
    tale.story.begin("deleted", 5, "a")
    tale.goes("a-2", 10)
    assert tale.broken == ["comes back"]


@pytest.mark.parametrize(
    ("refused", "since", "verdict"),
    [(EVERY, 7, ["comes back"]), ("new", 7, ["comes back"]), ("old", 7, []), (EVERY, 9, [])],
)
def test_no_pod_goes_if_admission_refused_its_replacement_at_the_last_check(refused, since, verdict):
    tale = Tale("a", lag=2)
    tale.story.note("refused", "a", refused, at=since)
    tale.goes("a-2", 10)
    assert tale.broken == verdict


def test_without_a_dry_run_one_pod_of_a_set_is_risked():
    tale = Tale("a", budget=3, refused=EVERY)
    tale.story.dry_runs = False
    tale.goes("a-2", 10)
    assert tale.broken == []
    tale.goes("a-1", 10)
    assert tale.broken == ["comes back"]


def test_no_pod_goes_while_one_cannot_be_created_though_it_is_in_maintenance():
    tale = Tale("a")
    tale.story.begin("maintenance", 1, "a-0")
    tale.goes("a-0", 2, outside=True)
    tale.story.begin("uncreated", 3, "a-0")
    tale.goes("a-2", 10)
    assert tale.broken == ["comes back"]


def test_only_a_rollback_goes_below_the_partition():
    tale = Tale("a", partition=2)
    tale.goes("a-1", 10)
    assert tale.broken == ["partition"]
    tale.story.undoable.add("old")
    assert tale.broken == []


@pytest.mark.parametrize(("state", "verdict"), [("ready", ["partition"]), ("unready", [])])
def test_a_pod_that_a_drain_has_put_on_a_bad_release_is_repaired_below_the_partition(state, verdict):
    tale = Tale("a", partition=2)
    tale.goes("a-0", 5, outside=True)
    tale.back("a-0", 6, "bad", state)
    tale.goes("a-0", 10)
    assert tale.broken == verdict


@pytest.mark.parametrize(("reported", "marked", "verdict"), [(25, False, []), (40, False, ["stall"]), (40, True, [])])
def test_a_pod_that_is_created_again_and_again_is_a_stall(reported, marked, verdict):
    tale = Tale("a")
    tale.story.ready_timeout = 10
    tale.story.begin("waiting", 0)
    tale.story.end("waiting", reported)
    if marked:
        tale.story.begin("maintenance", 1, "a-2")
    for at in range(10, 40, 4):
        tale.goes("a-2", at, outside=True)
        tale.back("a-2", at + 1, state="unready")
    assert tale.broken == verdict


@pytest.mark.parametrize(
    ("revision", "marked", "skipped", "verdict"),
    [
        ("old", False, (), []),
        ("bad", False, (), ["rolled back"]),
        ("bad", False, ("a-0",), ["rolled back"]),
        ("bad", True, (), ["rolled back"]),
        ("bad", True, ("a-0",), []),
    ],
)
def test_a_rollback_leaves_only_pods_in_maintenance_and_names_them(revision, marked, skipped, verdict):
    tale = Tale("a", target="old", abandoned="bad", partition=2)
    tale.goes("a-0", 5, outside=True)
    tale.back("a-0", 6, revision)
    if marked:
        tale.story.begin("maintenance", 1, "a-0")
    tale.story.endings.append(Ending("RolledBack", skipped=skipped, read=10, at=11))
    assert tale.broken == verdict


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize(("phase", "verdict"), [("Completed", ["completed"]), ("CompletedWithSkips", [])])
def test_a_pod_in_maintenance_that_is_outdated_or_missing_is_a_skip(missing, phase, verdict):
    tale = Tale("a", target="old")
    tale.story.begin("maintenance", 1, "a-0")
    tale.goes("a-0", 5, outside=True)
    if not missing:
        tale.back("a-0", 6, "older")
    tale.story.endings.append(Ending(phase, skipped=("a-0",), read=10, at=11))
    assert tale.broken == verdict


@pytest.mark.parametrize(("edited", "verdict"), [(9, ["completed"] * 3), (10.5, [])])
def test_completed_need_not_know_of_an_edit_after_its_read(edited, verdict):
    tale = Tale("a", target="old")
    tale.story.note("target", "a", "new", at=edited)
    tale.story.endings.append(Ending("Completed", read=10, at=11))
    assert tale.broken == verdict


def test_a_claim_that_was_made_anew_is_lost():
    tale = Tale("a")
    tale.story.claims_before, tale.story.claims_after = {"data-a-0": "1"}, {"data-a-0": "2"}
    assert tale.broken == ["claims"]


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [
        (None, ["ending"]),
        (Ending("Blocked"), ["ending"]),
        (Ending("Completed"), ["ending"]),
        (Ending("CompletedWithSkips"), ["ending"]),
        (Ending("Failed"), []),
    ],
)
def test_a_rollout_ends_and_is_complete_only_if_its_pods_are(ending, verdict):
    tale = Tale("a")
    for at, pod in ((10, "a-2"), (20, "a-1")):
        tale.goes(pod, at)
        tale.back(pod, at + 1)
    tale.story.ending = ending
    assert tale.broken == verdict


def test_a_rollout_that_had_to_complete_may_not_fail():
    tale = Tale("a")
    tale.story.ending, tale.story.may_end_as = Ending("Failed"), COMPLETE
    assert tale.broken == ["ending"]


def test_a_complete_restart_leaves_only_pods_in_maintenance():
    tale = Tale("a", target="old")
    tale.story.ending, tale.story.to_restart = Ending("CompletedWithSkips"), {tale.uids["a-0"]}
    assert tale.broken == ["ending"]
    tale.story.begin("maintenance", 1, "a-0")
    assert tale.broken == []


@pytest.mark.parametrize(
    ("gone", "begun", "phase", "verdict"),
    [
        (["a-0"], [(1, 2)], "Enforcing", []),
        (["a-0"], [(1, 2)], "Blocked", ["ending"]),
        ([], [(1, 2)], "Enforcing", ["ending"]),
        (["a-0", "a-1"], [(1, 2)], "Enforcing", ["budget"]),
        (["a-0", "b-0"], [(1, 2)], "Enforcing", ["updated"]),
        (["a-0"], [(1, 2), (3, 4)], "Enforcing", ["updated"]),
        (["a-0"], [(6, 7)], "Enforcing", ["paused"]),
    ],
)
def test_a_version_restarts_alone_when_asked_and_with_no_pod_unavailable(gone, begun, phase, verdict):
    tale = Tale("a", "b")
    story = tale.story
    story.ending, story.may_end_as, story.to_restart = Ending(phase), ("Enforcing",), {tale.uids["a-0"]}
    story.begin("paused", 5)
    tale.back("a-3", 9)
    for pod in gone:
        tale.goes(pod, 10)
    found = broken_by_restart(tale.events, story, Restart("a", 3, begun, times_asked=1))
    assert [each.promise for each in found] == verdict
