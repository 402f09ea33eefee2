"""No pod is removed unless its replacement can be created."""

import pytest

from steadyroll.core.lookups import CanI
from steadyroll.core.permissions import CREATE_PODS
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import Admission, DryRun, Event, EventsOf, PodOwner, QuotaLimit, TightestQuota
from tests.unit.statefulset.world import CRASHING, MISSING, World, new, old, olds, statefulset

REFUSED = Admission(refusal="violates PodSecurity")


def event(reason, pod):
    return Event(reason, f"create Pod {pod} in StatefulSet cache failed error: no", warning=reason == "FailedCreate")


def without_the_right(*pods, **spec):
    world = World(statefulset(*pods), **spec)
    world.lookup_results |= {DryRun: Admission(tried=False), CanI(CREATE_PODS): False}
    return world


@pytest.mark.parametrize("pods", [olds(3), [old(**CRASHING), old()]], ids=["a serving pod", "a broken pod"])
def test_a_refused_dry_run_keeps_the_pod(pods):
    world = World(statefulset(*pods))
    world.lookup_results[DryRun] = REFUSED
    assert world.says(Reason.WOULD_NOT_BE_RECREATED, "violates PodSecurity")
    del world.lookup_results[DryRun]
    assert len(world.removes()) == 1


def test_admission_that_changes_midway_is_noticed_and_the_wait_goes_on_saying_so():
    world = World(statefulset(*olds(4)), maxUnavailable=2)
    world.removes()
    world.comes_back("cache-3")
    world.comes_back("cache-2", ready=False)
    world.lookup_results[DryRun] = REFUSED
    assert world.plan(fresh=False).step.kind == "remove", "only the removal's own plan pays for the dry run"
    assert world.says(Reason.WOULD_NOT_BE_RECREATED)
    assert world.plan(fresh=False).step.reason == Reason.WOULD_NOT_BE_RECREATED


def test_without_the_right_one_pod_goes_alone_until_its_replacement_exists():
    world = without_the_right(*olds(5), maxUnavailable=4)
    assert world.removes() == ["cache-4"]
    assert world.says(Reason.WAITING_FOR_POD, "cache-4")
    world.comes_back("cache-4", ready=False)
    assert world.removes() == ["cache-3", "cache-2", "cache-1"]


def test_after_a_pause_one_pod_goes_alone_again():
    world = without_the_right(*olds(5), maxUnavailable=4)
    world.removes()
    world.pause()
    world.comes_back("cache-4")
    assert world.says(Reason.PAUSED)
    world.resume()
    assert world.removes() == ["cache-3"]


def test_without_the_right_no_pod_goes_while_a_later_replacement_is_missing():
    world = without_the_right(*olds(5), maxUnavailable=2)
    world.removes()
    world.comes_back("cache-4", ready=False)
    assert world.removes() == ["cache-3"]
    del world.pods["cache-3"]
    world.turns("cache-4", ready=True)
    assert world.says(Reason.WAITING_FOR_POD, "cache-3")


@pytest.mark.parametrize("events", [(), (event("FailedCreate", "cache-2"),)], ids=["unexplained", "explained"])
def test_maintenance_on_a_pod_that_was_not_recreated_costs_no_other(events):
    world = without_the_right(*olds(3))
    world.lookup_results[EventsOf] = events
    world.removes()
    del world.pods["cache-2"]
    world.passes(1000)
    assert "maintenance" not in world.says(Reason.READY_TIMEOUT, "cache-2").message
    world.mark("cache-2")
    world.passes(5)
    assert world.says(Reason.POD_NOT_CREATED if events else Reason.POD_UNAVAILABLE, "cache-2")


def test_a_failure_from_before_the_pod_was_last_created_is_not_quoted():
    world = World(statefulset(old(), MISSING))
    world.lookup_results[EventsOf] = (event("FailedCreate", "cache-1"), event("SuccessfulCreate", "cache-1"))
    assert world.says(Reason.POD_UNAVAILABLE, "cache-1 is missing")


@pytest.mark.parametrize(("pods", "marked", "removed"), [([old(), MISSING], 1, ["cache-0"]), ([MISSING, old()], 0, [])])
def test_the_controller_gets_only_to_the_ordinals_below_a_pod_that_it_cannot_create(pods, marked, removed):
    world = World(statefulset(*pods), maintenance=[marked])
    world.lookup_results[PodOwner] = ""
    assert world.removes() == removed


def test_a_batch_of_pods_that_grow_is_cut_to_what_the_quota_has_room_for():
    world = World(statefulset(*olds(5)), maxUnavailable=5)
    world.lookup_results[TightestQuota] = QuotaLimit("compute", "requests.cpu", 2)
    assert world.removes() == ["cache-4", "cache-3"]
    assert world.removes() == []
    world.comes_back("cache-4")
    world.comes_back("cache-3")
    world.lookup_results[TightestQuota] = QuotaLimit("compute", "requests.cpu", 0)
    # The server names only the first quota that refuses.
    world.lookup_results[DryRun] = Admission(quota_is_full=True)
    assert world.says(Reason.WOULD_NOT_BE_RECREATED, "cache-2", "ResourceQuota compute", "requests.cpu")


def test_under_a_full_quota_a_pod_goes_only_once_the_last_one_exists_again():
    world = World(statefulset(*olds(5)), maxUnavailable=5)
    world.lookup_results[DryRun] = Admission(quota_is_full=True)
    assert [world.removes(), world.removes()] == [["cache-4"], []]
    world.comes_back("cache-4")
    assert world.removes() == ["cache-3"]


@pytest.mark.parametrize(("other", "advised"), [(old(), False), (new(), True)])
def test_maintenance_is_advised_only_once_the_revision_is_seen_to_work(other, advised):
    world = World(statefulset(other, old(), old()))
    world.removes()
    world.comes_back("cache-2", **CRASHING)
    world.decide()
    world.passes(900)
    assert ("maintenance" in world.says(Reason.READY_TIMEOUT).message) == advised
