"""Each promise about zones, `only` and windows can fail, and only what the contract exempts is exempt."""

import math

import pytest

from tests.support.promises import broken
from tests.support.restrictions import Call, Restrictions, Rollout
from tests.support.story import Ending
from tests.unit.support.test_promises import Tale


class Restricted(Tale):
    """One set with a budget of 3, whose pods are in these zones. One rollout removes them all."""

    def __init__(self, zones="", rollout=None, **restrictions):
        self.restrictions, self.rollout = Restrictions(**restrictions), rollout or Rollout()
        super().__init__("a", budget=3)
        self.story.ready_timeout = 12
        for ordinal, zone in enumerate(zones):
            self.lands(f"a-{ordinal}", zone, 0)

    def lands(self, pod, zone, at):
        self.restrictions.zones[pod].append((at, zone))

    def goes(self, pod, at, *, outside=False):
        super().goes(pod, at, outside=outside)
        self.restrictions.rollouts[self.uids[pod]] = self.rollout

    def replaced(self, pod, at):
        self.goes(pod, at)
        self.back(pod, at + 1)

    def call(self, hook, pod, at):
        self.restrictions.calls.append(Call(hook, pod, self.uids[pod], self.rollout, at, at))

    def ends(self, phase, message=""):
        self.story.endings.append(ending := Ending(phase, message, (), 50, 50))
        self.restrictions.rollouts[ending] = self.rollout

    @property
    def broken(self):
        return [each.promise for each in broken(self.events, self.story, self.restrictions)]


@pytest.mark.parametrize(
    ("zones", "verdict"),
    [
        ("yxx", []),
        ("xxy", ["one zone"]),
        (("x", "x", None), ["one zone"]),
        (("x", None, "x"), ["one zone"]),
        (("x", None, None), ["one zone"]),
    ],
)
def test_two_pods_are_down_together_only_if_both_are_known_to_share_a_zone(zones, verdict):
    tale = Restricted(zones)
    tale.goes("a-2", 10)
    tale.goes("a-1", 11)
    assert tale.broken == verdict


@pytest.mark.parametrize(("scheduled", "verdict"), [(12, ["one zone"]), (14, [])])
def test_a_replacement_stays_in_its_zone_until_it_is_scheduled_in_another(scheduled, verdict):
    tale = Restricted("yxx")
    tale.goes("a-2", 10)
    tale.back("a-2", 11, state="unready")
    tale.lands("a-2", "y", scheduled)
    tale.goes("a-1", 13)
    assert tale.broken == verdict


@pytest.mark.parametrize(("going", "verdict"), [("a-1", []), ("a-2", ["one zone"])])
def test_a_pod_that_is_down_in_maintenance_holds_only_the_other_zones_back(going, verdict):
    tale = Restricted("xxy")
    tale.story.begin("maintenance", 1, "a-0")
    tale.enters("a-0", "unready", 2)
    tale.goes(going, 10)
    assert tale.broken == verdict


@pytest.mark.parametrize(
    ("zones", "at", "degraded", "verdict"),
    [
        ("yyx", 15, False, ["set delay"]),
        ("yyx", 16, False, []),
        ("yxx", 15, False, []),
        ("yyx", 15, True, ["set delay"]),
    ],
)
def test_the_set_delay_lies_between_zones_though_the_next_is_degraded(zones, at, degraded, verdict):
    tale = Restricted(zones, set_delay=5)
    tale.replaced("a-2", 10)
    if degraded:
        tale.enters("a-0", "unready", 12)
    tale.goes("a-1", at)
    assert tale.broken == verdict


@pytest.mark.parametrize(
    ("zones", "pauses", "verdict"),
    [("yyx", False, ["checkpoint"]), ("yyx", True, []), ("xyx", False, []), (("y", "y", None), False, [])],
)
def test_a_rollout_pauses_after_a_zone_that_it_has_finished(zones, pauses, verdict):
    tale = Restricted(zones, pause_after_zone=True)
    tale.replaced("a-2", 10)
    if pauses:
        tale.story.begin("paused", 12)
        tale.story.end("paused", 13)
    tale.goes("a-1", 14)
    assert tale.broken == verdict


@pytest.mark.parametrize("restriction", [{"last": ("a-1",)}, {"leaders": [(-100, "a-1")]}])
@pytest.mark.parametrize(("only", "verdict"), [((), ["last"]), (("a-1", "a-2"), [])])
def test_the_leader_and_a_pod_in_last_wait_for_every_chosen_pod(restriction, only, verdict):
    tale = Restricted("yxx", Rollout(only=only), **restriction)
    tale.replaced("a-2", 10)
    tale.goes("a-1", 12)
    assert tale.broken == verdict


@pytest.mark.parametrize(("pod", "verdict"), [("a-2", []), ("a-1", ["only"])])
@pytest.mark.parametrize("what", ["removal", "repair", "before", "stepDown"])
def test_only_the_chosen_pods_are_touched(what, pod, verdict):
    tale = Restricted(rollout=Rollout(only=("a-2",)))
    if what == "repair":
        tale.enters(pod, "unready", 5)
    if what in ("removal", "repair"):
        tale.goes(pod, 10)
    else:
        tale.call(what, pod, 10)
    assert tale.broken == verdict


@pytest.mark.parametrize(
    ("phase", "message", "verdict"),
    [
        ("CompletedWithSkips", "Left a-0.", []),
        ("CompletedWithSkips", "Done.", ["completed"]),
        ("Completed", "Left a-0.", ["completed"]),
    ],
)
def test_an_outdated_pod_that_was_not_chosen_is_named_as_a_skip(phase, message, verdict):
    tale = Restricted(rollout=Rollout(only=("a-1", "a-2")))
    tale.replaced("a-2", 10)
    tale.replaced("a-1", 12)
    tale.ends(phase, message)
    assert tale.broken == verdict


@pytest.mark.parametrize(("restarted", "verdict"), [(True, []), (False, ["only"])])
def test_a_restart_reaches_each_chosen_pod(restarted, verdict):
    tale = Restricted(rollout=Rollout(only=("a-2",), restarts=frozenset({"a-2@0"})))
    tale.story.note("target", "a", "old")
    tale.story.restartable.add("a-2@0")
    if restarted:
        tale.goes("a-2", 10)
        tale.back("a-2", 11, "old")
    tale.ends("Completed")
    assert tale.broken == verdict


@pytest.mark.parametrize(("restored", "verdict"), [(True, []), (False, ["templates restored"])])
def test_a_rollback_restores_a_set_that_has_no_chosen_pod(restored, verdict):
    tale = Restricted(rollout=Rollout(only=("b-0",), wrote={"a": "new"}))
    if restored:
        tale.story.note("target", "a", "old", 20)
    tale.ends("RolledBack", "Left a-0, a-1 and a-2.")
    assert tale.broken == verdict


@pytest.mark.parametrize(("at", "verdict"), [(9, ["windows"]), (10, []), (19, []), (20, ["windows"])])
def test_a_window_has_its_start_and_not_its_end(at, verdict):
    tale = Restricted(rollout=Rollout(windows=((10, 20),)))
    tale.goes("a-2", at)
    assert tale.broken == verdict


@pytest.mark.parametrize("way", ["lifted", "rolls_back"])
@pytest.mark.parametrize(("since", "verdict"), [(25, []), (35, ["windows"]), (math.inf, ["windows"])])
def test_windows_hold_until_they_are_lifted_or_a_rollback_begins(way, since, verdict):
    tale = Restricted(rollout=Rollout(windows=((10, 20),), **{way: since}))
    tale.goes("a-2", 30)
    assert tale.broken == verdict


def test_a_repair_waits_for_no_window():
    tale = Restricted(rollout=Rollout(windows=((10, 20),)))
    tale.enters("a-2", "unready", 25)
    tale.goes("a-2", 30)
    assert tale.broken == []


@pytest.mark.parametrize(
    ("calls", "verdict"),
    [
        ([("before", 11)], []),
        ([("before", 21)], ["windows"]),
        ([("before", 11), ("after", 22)], ["windows"]),
        ([("stepDown", 19)], []),
        ([("stepDown", 11)], ["windows"]),
        ([("stepDown", 11), ("before", 22)], []),
    ],
)
def test_a_turn_that_began_within_a_window_is_finished(calls, verdict):
    tale = Restricted(rollout=Rollout(windows=((10, 20),)))
    for hook, at in calls:
        tale.call(hook, "a-2", at)
    tale.goes("a-2", 30)
    assert tale.broken == verdict
