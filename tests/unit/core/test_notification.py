"""Which statuses give a notification, and which give the same one."""

from datetime import UTC, datetime, timedelta

import pytest

from steadyroll.core.lookups import HolderStatus
from steadyroll.core.notification import BLOCKED_FOR, notifications_due, topic_of
from steadyroll.core.status import RolloutStatus, Stall
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.target import Target
from steadyroll.workflows.telemetry import can_undo
from tests.unit.statefulset.world import World, new, olds, statefulset

NOW = datetime(2026, 3, 2, 3, 10, tzinfo=UTC)
LATER = NOW + timedelta(minutes=5)


def status(reason, **fields):
    target = Target(namespace="shop", kind="statefulset", name="cache")
    defaults = {"target": target, "rollout": "run", "phase": reason.phase, "since": NOW, "message": "It waits."}
    return RolloutStatus(reason=reason, **defaults | fields)


def keys(reason, **fields):
    return [due.key for due in notifications_due(status(reason, **fields), BLOCKED_FOR)]


@pytest.mark.parametrize(
    ("reason", "topic"),
    [
        (Reason.READY_TIMEOUT, "stalled"),
        (Reason.PROGRESS_DEADLINE, "stalled"),
        (Reason.CHECKPOINT, "checkpoint"),
        (Reason.BAD_SIGNAL, "bad-signal"),
        (Reason.UNREACHABLE, "blocked"),
        (Reason.ROLLED_BACK, "failed"),
        (Reason.LEASE_LOST, "failed"),
        (Reason.CANCELLED, "cancelled"),
        (Reason.PODS_SKIPPED, "completed"),
        (Reason.PAUSED, None),
        (Reason.PAUSED_BY_ANNOTATION, None),
        (Reason.IN_MAINTENANCE, None),
        (Reason.LIMITS_HOLD, None),
        (Reason.NOTHING_TO_DO, None),
        (Reason.DELAY, None),
    ],
)
def test_the_topic_of_a_reason(reason, topic):
    assert topic_of(reason.phase, reason, "") == topic


@pytest.mark.parametrize(("holder", "topic"), [("open", None), ("unknown", "failed")])
def test_a_held_lease_is_reported_only_if_nobody_else_will(holder, topic):
    world = World(statefulset(*olds(2)))
    world.decide()
    world.lookup_results[HolderStatus] = holder
    step = world.start().says(Reason.LEASE_HELD)
    assert topic_of(Phase.FAILED, step.reason, step.message) == topic


def test_being_blocked_is_due_once_it_has_lasted_and_once_for_all_its_reasons():
    [due] = notifications_due(status(Reason.POD_UNAVAILABLE), BLOCKED_FOR)
    assert due.at == NOW + timedelta(minutes=30)
    assert keys(Reason.DISRUPTION_BUDGET, message="Other.") == [due.key] != keys(Reason.POD_UNAVAILABLE, since=LATER)


def test_a_checkpoint_is_the_same_after_an_outage_but_the_next_one_is_not():
    assert keys(Reason.CHECKPOINT) == keys(Reason.CHECKPOINT, since=LATER) != keys(Reason.CHECKPOINT, message="Next.")
    assert keys(Reason.CHECKPOINT) != keys(Reason.CHECKPOINT, rollout="another")


def test_a_stall_behind_a_pause_is_that_stall_and_says_its_cause_first():
    paused = status(Reason.PAUSED, since=LATER, stall="ReadyTimeout", stalled_at=NOW, warnings=("Not Ready.",))
    [due] = notifications_due(paused, BLOCKED_FOR)
    assert [due.key] == keys(Reason.READY_TIMEOUT, stalled_at=NOW)
    assert (due.status.phase, due.status.reason, due.status.message) == ("Stalled", "ReadyTimeout", "Not Ready.")


def stalled(**spec):
    world = World(statefulset(*olds(2)), **spec)
    world.rolls(bad={"v2"})
    world.passes(900)
    world.says(Reason.READY_TIMEOUT)
    return world


def test_a_stall_that_comes_back_is_the_same_unless_much_or_the_template_has_changed():
    progress = stalled().progress
    first = Stall.after(None, progress, NOW)
    assert Stall.after(first, progress.but(phase=Phase.PAUSED), LATER) == first
    ended = Stall.after(first, Progress(phase=Phase.ROLLING, reason="Delay", message=""), LATER)
    assert ended.ended_at == LATER
    assert Stall.after(ended, progress, LATER) == first

    fixed = progress.but(sets=(progress.sets[0].but(revision="v3"),))
    assert Stall.after(ended, fixed, LATER).since == LATER
    assert Stall.after(ended, progress.but(replaced=2), LATER).since == LATER
    assert Stall.after(ended, progress, LATER + timedelta(hours=1)).since > LATER


def test_an_undo_is_offered_for_a_release_and_not_for_a_restart_or_a_rollback():
    assert can_undo(stalled().state)
    assert can_undo(stalled(restart=True).state)

    restart = World(statefulset(new(), new()), restart=True)
    assert restart.removes()
    assert not can_undo(restart.state)

    release = stalled().state
    assert not can_undo(release.but(ledger=release.ledger.but(rollback="It stalled.")))
    assert not can_undo(release.but(spec=release.spec.but(undo=True)))


@pytest.mark.parametrize("spec", [{"images": {"main": "app:v9"}}, {}])
def test_an_undo_is_not_offered_for_a_rollout_that_has_changed_nothing(spec):
    """It would take back the release before."""
    untouched = World(statefulset(new(), new()), paused=True, **spec)
    untouched.says(Reason.PAUSED)
    assert not can_undo(untouched.state)
