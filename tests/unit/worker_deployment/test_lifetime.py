import random

import pytest

from steadyroll.core.activity_types import PublishedStatus
from steadyroll.core.lease import Lease
from steadyroll.core.ledger import ATTEMPT_DEADLINE
from tests.unit.worker_deployment.builders import ROLLING, Scene, owner, resource, version, writes

FORMER = resource(kind="TemporalWorkerDeployment", uid="former")


def annotated(text, **labels):
    return (resource(annotations={"steadyroll/spec": text}, labels=labels),)


def test_input_beats_the_annotation_field_by_field():
    scene = Scene(resources=annotated("{maxUnavailablePerVersion: 9, maxSurgePerVersion: 3}"))
    assert writes(scene.plan()) == {"v1": {"maxUnavailable": "5%", "maxSurge": 3}}


@pytest.mark.parametrize("text", ["restart: true", "maxUnavailablePerVersion: 2.5%", "[", "delay: 1s", ""])
def test_an_annotation_that_turns_unusable_blocks(text):
    scene = Scene(resources=annotated("maxUnavailablePerVersion: 5%"), maxUnavailablePerVersion=None)
    assert scene.plan().progress.phase == "Enforcing"
    scene.resources = annotated(text)
    progress = scene.plan().progress
    assert (progress.phase, progress.reason) == ("Blocked", "UnreadableSetting")


def test_removing_the_annotation_names_the_ways_out_of_an_open_rollout():
    scene = Scene(resources=annotated("maxUnavailablePerVersion: 5%"), maxUnavailablePerVersion=None)
    scene.plan()
    scene.resources = (resource(),)
    assert scene.plan().step.message.endswith("with the signal configure, or cancel the rollout.")


def test_the_lease_records_each_change_that_is_followed():
    scene = Scene()
    for text in ("maxSurgePerVersion: 1", "maxSurgePerVersion: 2"):
        scene.resources = annotated(text, **{"steadyroll/auto": "true"})
        scene.plan()
        assert scene.lease.record.sets["orders"].change == scene.resources[0].change is not None


@pytest.mark.parametrize(("after", "generation", "phase"), [(44, 1, "Rolling"), (46, 1, "Paused"), (1, 2, "Paused")])
def test_paused_waits_for_unanswered_limits_only_while_they_can_land(after, generation, phase):
    scene = Scene(version(max_unavailable="25%"))
    scene.plan()
    scene.state = scene.state.but(ledger=scene.state.ledger.losing({"v1": 1}, scene.now + ATTEMPT_DEADLINE))
    scene.resources = (resource(annotations={"steadyroll/paused": "true"}),)
    scene.change(generation=generation)
    assert scene.plan(after).progress.phase == phase


def test_a_rollout_whose_lease_is_taken_ends():
    scene = Scene()
    scene.plan()
    scene.lease = Lease(scene.lease.name, "2", held=True)
    assert scene.plan().step.reason == "LeaseLost"


def test_in_a_migration_the_deployments_of_both_kinds_are_covered():
    versions = version(max_unavailable=9, owner=owner("former")), version("v2", max_unavailable=9)
    assert set(writes(Scene(*versions, resources=(FORMER, resource())).plan())) == {"v1", "v2"}


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ((FORMER,), (resource(),), "LimitsHold"),
        ((resource(),), (FORMER,), "ResourceDeleted"),
        ((resource(),), (resource(uid="again"),), "ResourceDeleted"),
        ((resource(),), (), "ResourceDeleted"),
    ],
)
def test_only_a_migration_outlives_the_resource(before, after, reason):
    scene = Scene(resources=before)
    scene.plan()
    scene.resources = after
    assert scene.plan().step.reason == reason


def test_an_hour_of_autoscaling_writes_nothing_and_is_seldom_news():
    scene, dice, news = Scene(version(paced=False)), random.Random(1), 0
    last = scene.plan()
    for _ in range(720):
        replicas = dice.randrange(60)
        ready = dice.choice([replicas, replicas // 2])
        scene.change(replicas=replicas, pods=replicas, updated=replicas, available=ready, observed=dice.random() < 0.9)
        decision = scene.plan(after=5)
        assert decision.step.kind == "hold"
        news += (PublishedStatus.of(decision.progress), decision.ledger) != (
            PublishedStatus.of(last.progress),
            last.ledger,
        )
        last = decision
    # Each costs six events of history.
    assert 12 <= news <= 16
    scene.change(replicas=77, pods=77, updated=77, available=70)
    assert scene.plan(after=1200).progress.total == 77


def test_the_counts_of_a_restart_are_always_news():
    scene = Scene()
    for updated in range(1, 30):
        scene.change(**ROLLING | {"updated": updated})
        assert scene.plan(after=1).progress.updated == updated
