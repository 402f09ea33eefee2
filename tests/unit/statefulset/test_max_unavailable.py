"""Which pods go, in what order, and how many at once."""

from datetime import timedelta

import pytest

from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import ClaimRisk
from steadyroll.statefulset.plan.guards import MAX_SLOTS
from steadyroll.statefulset.snapshot import Strategy
from tests.unit.statefulset.world import MISSING, START, World, disruption_budget, new, old, olds, statefulset

BUDGET = "rollout-max-unavailable"
OWN = {"strategy": Strategy("RollingUpdate", max_unavailable=4)}

FIRST_REMOVAL = {
    "the highest ordinal goes first": (statefulset(*olds(3)), {}, [2]),
    "ascending starts at the lowest": (statefulset(*olds(3)), {"order": "ascending"}, [0]),
    "ordinals count from their start": (statefulset(*olds(2), first_ordinal=5), {}, [6]),
    "an updated pod is passed over": (statefulset(old(), old(), new()), {}, [1]),
    "a budget of 3 takes three": (statefulset(*olds(5)), {"maxUnavailable": 3}, [4, 3, 2]),
    "a percent rounds down": (statefulset(*olds(10)), {"maxUnavailable": "25%"}, [9, 8]),
    "a percent is at least one pod": (statefulset(*olds(3)), {"maxUnavailable": "1%"}, [2]),
    "the annotation gives the budget": (statefulset(*olds(3), annotations={BUDGET: "2"}), {}, [2, 1]),
    "input beats the annotation": (statefulset(*olds(3), annotations={BUDGET: "2"}), {"maxUnavailable": 1}, [2]),
    "the set's own budget counts": (statefulset(*olds(5), **OWN), {}, [4, 3, 2, 1]),
    "the annotation beats the set's own": (statefulset(*olds(5), annotations={BUDGET: "2"}, **OWN), {}, [4, 3]),
    "a missing pod holds the whole set": (statefulset(MISSING, *olds(3)), {"maxUnavailable": 2}, []),
    "a terminating pod spends the budget": (statefulset(old(terminating=True), *olds(2)), {}, []),
    "an unready pod spends the budget": (statefulset(new(ready=False), *olds(2)), {}, []),
    "so does one short of minReadySeconds": (
        statefulset(new(transition=START), *olds(2), min_ready=timedelta(seconds=9)),
        {},
        [],
    ),
    "a pod above replicas is left alone": (statefulset(*olds(3), replicas=2), {"maxUnavailable": 2}, [1]),
    "and spends budget until it is gone": (statefulset(old(), old(), old(terminating=True), replicas=2), {}, []),
    "with a delay a wide window still opens one by one": (
        statefulset(*olds(4)),
        {"maxUnavailable": 3, "delay": 5},
        [3],
    ),
}


@pytest.mark.parametrize(("cache", "spec", "ordinals"), FIRST_REMOVAL.values(), ids=FIRST_REMOVAL)
def test_first_removal(cache, spec, ordinals):
    assert World(cache, **spec).removes() == [f"cache-{ordinal}" for ordinal in ordinals]


@pytest.mark.parametrize("value", ["0", "-1", "many", "2.5", "150%", ""])
def test_an_invalid_budget_is_one_with_a_warning(value):
    world = World(statefulset(*olds(3), annotations={BUDGET: value}))
    assert world.removes() == ["cache-2"]
    assert world.warns(BUDGET, "maxUnavailable is 1")


def test_twelve_pods_go_by_number():
    world = World(statefulset(*olds(12)))
    assert world.rolls().reason == Reason.COMPLETED
    assert world.removed == [f"cache-{ordinal}" for ordinal in range(11, -1, -1)]


def test_the_window_slides():
    world = World(statefulset(*olds(5)), maxUnavailable=2)
    assert world.removes() == ["cache-4", "cache-3"]
    world.comes_back("cache-3")
    assert world.removes() == ["cache-2"]


def test_the_window_has_a_limit():
    world = World(statefulset(*olds(MAX_SLOTS + 50)), maxUnavailable="100%")
    while world.removes():
        pass
    assert len(world.removed) == MAX_SLOTS


def test_a_pod_that_says_ready_while_it_stops_is_down_and_no_replacement():
    world = World(statefulset(*olds(3)))
    world.removes()
    world.passes(30)
    assert world.pods["cache-2"].ready
    assert world.says(Reason.WAITING_FOR_POD, "cache-2")
    assert (world.progress.available, world.progress.in_flight) == (2, ("cache-2",))


def test_an_updated_pod_that_is_down_is_named():
    world = World(statefulset(new(ready=False), old(), old()))
    assert world.says(Reason.POD_UNAVAILABLE, "cache-0", "maintenance")
    assert world.progress.phase is Phase.BLOCKED


def test_pods_of_a_scale_up_count_as_down_and_are_not_replaced():
    world = World(statefulset(*olds(3)))
    world.removes()
    world.comes_back("cache-2")
    world.edit(replicas=5)
    assert world.says(Reason.POD_UNAVAILABLE, "cache-3")
    assert world.rolls().reason == Reason.COMPLETED
    assert world.removed == ["cache-2", "cache-1", "cache-0"]


def test_a_template_change_is_followed_and_reported():
    world = World(statefulset(*olds(4)), pauseAfter=[2])
    world.rolls()
    assert not world.warns("target moved")
    world.edit(update_revision="v3")
    world.resume()
    assert world.rolls().reason == Reason.COMPLETED
    assert {pod.revision for pod in world.pods.values()} == {"v3"}
    assert world.warns("target moved", "v3")


def test_nothing_outdated_completes_with_a_hint():
    assert World(statefulset(new(), new())).says(Reason.NOTHING_TO_DO, "restart")


@pytest.mark.parametrize("status", [{"update_revision": "", "observed_generation": 0}, {"generation": 2}])
def test_a_status_that_is_missing_or_behind_removes_nothing(status):
    world = World(statefulset(*olds(2), **status))
    assert world.says(Reason.WAITING_FOR_CONTROLLER)
    world.edit(update_revision="v1", observed_generation=2)
    assert world.says(Reason.NOTHING_TO_DO, "restart")


def test_restart_replaces_each_pod_once_and_leaves_the_template():
    world = World(statefulset(new(), new(), new(created=START), current_revision="v2"), restart=True)
    world.removes()
    # Created within the same second as the pod that it replaces.
    world.comes_back("cache-2")
    assert world.rolls().reason == Reason.COMPLETED
    assert (world.removed, world.patches) == (["cache-2", "cache-1", "cache-0"], [])


def test_images_are_written_once_and_before_any_removal():
    world = World(statefulset(new(), new()), images={"main": "v3"})
    assert world.removes() == ["cache-1"]
    world.edit(images={"main": "v4"}, update_revision="v4")
    world.rolls()
    assert {pod.revision for pod in world.pods.values()} == {"v4"}


@pytest.mark.parametrize("pod", [old(), old(ready=False, trouble="Error")], ids=["serving", "broken"])
def test_a_pod_whose_claim_would_go_with_it_stays(pod):
    world = World(statefulset(old(), old(), pod, claim_templates=("data",)))
    world.lookup_results[ClaimRisk("data-cache-2")] = "is being deleted"
    assert world.says(Reason.CLAIM_AT_RISK, "data-cache-2", "is being deleted")


def test_a_tighter_disruption_budget_sets_the_pace_and_is_named():
    world = World(statefulset(*olds(5)), maxUnavailable=3)
    world.pdbs = (disruption_budget("tight"),)
    assert world.removes() == ["cache-4"]
    world.pdbs = (disruption_budget("tight", allowed=0),)
    assert world.says(Reason.WAITING_FOR_DISRUPTION_BUDGET, "tight")
    assert world.warns("tight", "removal: delete")


def test_deleting_ignores_disruption_budgets():
    world = World(statefulset(*olds(5)), maxUnavailable=3, removal="delete")
    world.pdbs = (disruption_budget(),)
    assert len(world.removes()) == 3


def test_two_disruption_budgets_are_both_named_and_tries_back_off():
    world = World(statefulset(*olds(2)))
    world.pdbs = (disruption_budget("one"), disruption_budget("two"))
    world.is_refused("This pod has more than one PodDisruptionBudget")
    step = world.says(Reason.DISRUPTION_BUDGET, "one and two")
    assert step.retry_at >= world.now + timedelta(seconds=1.5)
    world.now = step.retry_at
    assert world.removes() == ["cache-1"]
    assert world.progress.phase is Phase.BLOCKED


def test_an_eviction_is_not_sent_again_until_the_disruption_budget_changes():
    world = World(statefulset(*olds(2)))
    world.pdbs = (disruption_budget(allowed=0),)
    world.is_refused("Cannot evict pod as it would violate the pod's disruption budget.")
    world.passes(86400)
    assert world.says(Reason.DISRUPTION_BUDGET).retry_at is None
    world.pdbs = (disruption_budget(allowed=1),)
    assert world.removes() == ["cache-1"]


def test_a_refusal_is_quoted_and_forgotten_when_the_cluster_changes():
    world = World(statefulset(*olds(2)))
    world.pdbs = (disruption_budget(allowed=0),)
    world.is_refused('failed calling webhook "zones"')
    assert world.says(Reason.REQUEST_REFUSED, 'failed calling webhook "zones"')
    world.pdbs = (disruption_budget(allowed=1),)
    assert world.removes() == ["cache-1"]
