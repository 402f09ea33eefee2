"""The watcher's pure decisions. Changes are single letters here."""

from dataclasses import replace

import pytest

from steadyroll.core.lease import Holder, Lease, LeaseRecord, SetRecord
from steadyroll.model.progress import MaintenanceProgress, Phase, Progress
from steadyroll.watcher.decide import Facts, LatestRun, WatchedObject, decide, followed
from steadyroll.watcher.state import Handled, Ticket, Watched


def outdated(change, name="a", *, pods=(0, 1, 2), excused=()):
    return WatchedObject(name, change, 10, frozenset(pods), frozenset(excused))


def marks(skipped=(), **changes):
    return {name: Handled(change=change, version=5, skipped=skipped) for name, change in changes.items()}


def lease(*, held=False, run="run", **changes):
    holder = Holder(temporal_namespace="default", workflow_id="any", run_id=run)
    sets = {name: SetRecord(uid=name, former="r1", change=change) for name, change in changes.items()}
    return Lease("lease", "1", held, LeaseRecord(holder=holder, sets=sets))


def ticket(**changes):
    return Ticket(id="old", covers=marks(**changes))


def skips(**by_source):
    pods = tuple({pod for each in by_source.values() for pod in each})
    maintenance = tuple(MaintenanceProgress(source=source, pods=each) for source, each in by_source.items())
    return Progress(phase=Phase.COMPLETED_WITH_SKIPS, reason="", message="", skipped=pods, maintenance=maintenance)


def facts(*candidates, on=None, handled=None, ticket=None, **rest):
    return Facts(on or Lease("lease"), Watched(handled=handled or {}, ticket=ticket), candidates, **rest)


def then(before, *candidates, **rest):
    """The next look, after the verdict on `before` was written."""
    decision = decide(before, "new")
    return Facts(replace(before.lease, held=False, record=decision.record), decision.watched, candidates, **rest)


B, C = outdated("B"), outdated("C")
OURS_CLOSED, OURS_OPEN = LatestRun(open=False, ticket="old"), LatestRun(open=True, ticket="old")
BLOCKED = facts(C, ticket=ticket(a="B"), latest=OURS_OPEN)
SKIPPED = facts(outdated("B", pods=[1], excused=[1]), on=lease(a="B"), result=skips(annotation=["a-1"]))

STEPS = {
    "nothing is outdated": (facts(), "rest"),
    "a first change": (facts(B), "start"),
    "a setting cannot be used": (facts(B, startable=False), "rest"),
    "the setting is put right": (then(facts(B, startable=False), B), "start"),
    "a change that had its rollout": (facts(B, handled=marks(a="B")), "rest"),
    "the next change": (facts(C, handled=marks(a="B")), "start"),
    "another set of the group changes": (facts(B, outdated("C", "b"), handled=marks(a="B")), "start"),
    "a rollout under any ID is open": (facts(C, on=lease(held=True, a="B"), holder="open"), "wait"),
    "a rollout without the Lease is open": (facts(B, latest=LatestRun(open=True)), "wait"),
    "a terminated rollout followed it": (facts(C, on=lease(held=True, a="C"), handled=marks(a="B")), "rest"),
    "it came as the rollout closed": (facts(C, on=lease(a="B")), "start"),
    "back to the change of an earlier rollout": (facts(B, on=lease(a="C"), handled=marks(a="B")), "start"),
    "a followed change is reverted and made again": (then(then(facts(B, on=lease(a="B"))), B), "start"),
    "the label is removed and put back": (then(facts(handled=marks(a="B")), B), "start"),
    "the same between two looks": (facts(B, handled=marks(a="B"), returned={"a": 9}), "start"),
    "the same, and the other worker saw to it": (facts(B, handled=marks(a="B"), returned={"a": 5}), "rest"),
    "a crash after the ticket": (facts(B, ticket=ticket(a="B")), "start"),
    "the same, after an earlier rollout": (facts(B, ticket=ticket(a="B"), latest=LatestRun(False, "other")), "start"),
    "it ended before it had the Lease": (facts(B, ticket=ticket(a="B"), latest=OURS_CLOSED), "rest"),
    "and Temporal has forgotten it since": (then(facts(B, ticket=ticket(a="B"), latest=OURS_CLOSED), B), "rest"),
    "it lost the Lease to a rollout of another set": (
        facts(B, on=lease(b="X"), ticket=ticket(a="B"), latest=replace(OURS_CLOSED, turned_away=True)),
        "start",
    ),
    "it came while the rollout was blocked": (then(BLOCKED, C, latest=OURS_CLOSED), "rest"),
    "it came after the blocked rollout was cancelled": (
        then(replace(BLOCKED, latest=replace(OURS_OPEN, cancelling=True)), C, latest=OURS_CLOSED),
        "start",
    ),
    "it came after the rollout released the Lease": (
        then(replace(BLOCKED, lease=lease(a="B")), C, latest=OURS_CLOSED),
        "start",
    ),
    "the holder cannot be found": (facts(B, on=lease(held=True), holder="unknown"), "lease is held"),
    "a holder that released is forgotten": (facts(C, on=lease(a="B"), holder="unknown"), "start"),
    "maintenance lasts": (SKIPPED, "rest"),
    "maintenance is lifted": (then(SKIPPED, outdated("B", pods=[1])), "start"),
    "it is lifted as the rollout closes": (replace(SKIPPED, candidates=[outdated("B", pods=[1])]), "start"),
    "the skipped pod was updated by a drain": (then(SKIPPED, outdated("B", pods=[2])), "rest"),
    "it is lifted after a cancel": (facts(B, on=lease(a="B"), handled=marks((1,), a="B")), "rest"),
    "the pod was skipped by signal": (facts(B, on=lease(a="B"), result=skips(rollout=["a-1"])), "rest"),
    "by signal and by an annotation that is lifted": (
        facts(B, on=lease(a="B"), result=skips(rollout=["a-1"], annotation=["a-1"])),
        "start",
    ),
}


@pytest.mark.parametrize(("given", "step"), STEPS.values(), ids=STEPS)
def test_step(given, step):
    assert decide(given, "new").step == step


@pytest.mark.parametrize("given", [given for given, _ in STEPS.values()], ids=STEPS)
def test_a_second_look_writes_nothing(given):
    first = decide(given, "new")
    again = replace(given, lease=replace(given.lease, record=first.record), watched=first.watched, returned={})
    second = decide(again, "newer")
    assert (second.watched, second.record, second.step) == (first.watched, first.record, first.step)


def test_a_refused_rollout_is_complained_of_while_it_is_the_watchers_and_its_work_is_left():
    refused = replace(OURS_CLOSED, refusal="Bad input.")
    first = facts(B, ticket=ticket(a="B"), latest=refused)
    assert decide(first, "new").refusal == decide(then(first, B, latest=refused), "new").refusal == "Bad input."
    assert decide(then(first, latest=refused), "new").refusal is None
    assert decide(then(first, C, latest=refused), "new").refusal is None
    assert decide(then(first, B, latest=replace(refused, ticket=None)), "new").refusal is None


def test_only_an_unused_ticket_is_used_again():
    assert decide(facts(C, ticket=ticket(a="B")), "new").watched.ticket.id == "old"
    assert decide(facts(C, ticket=ticket(a="B"), latest=OURS_CLOSED), "new").watched.ticket.id == "new"


def test_lifted_maintenance_spares_what_people_kept_back_and_a_change_does_not():
    handled = marks((1,), a="B") | marks(b="X")
    cancelled = outdated("X", "b", pods=[0])
    assert decide(facts(B, cancelled, handled=handled), "new").spared == ("a-0", "a-2", "b-0")
    assert decide(facts(C, cancelled, handled=handled), "new").spared == ()


def test_the_record_loses_only_its_changes():
    record = decide(facts(B, on=lease(a="B")), "new").record
    assert record == lease(a=None).record
    assert followed(Lease("lease", record=record)) == {}


def test_a_held_lease_with_an_unreadable_record_is_not_written():
    given = replace(BLOCKED, lease=Lease("lease", "1", held=True), holder="unknown")
    assert decide(given, "new").watched == given.watched


def test_the_stored_format_stays_readable():
    stored = """{"format": 1, "handled": {"a": {"change": "B", "version": 5, "skipped": [1]}},
                 "ticket": {"id": "old", "covers": {"a": {"change": "C", "version": 5}}}}"""
    assert Watched.model_validate_json(stored) == Watched(handled=marks((1,), a="B"), ticket=ticket(a="C"))
    with pytest.raises(ValueError, match="format"):
        Watched.model_validate_json('{"format": 2}')
    with pytest.raises(ValueError, match="later"):
        Watched.model_validate_json('{"format": 1, "later": true}')
