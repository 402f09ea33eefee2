"""The one auditor of the simulation and of the chaos runs. It shares no code with what it judges.

A test notes in a `Story` what it did and what users were told, and `broken(events, story)` lists the broken promises.
If its rollouts have zones, `only` or windows, it also gives their `Restrictions`.

All sets of a story are one group. Two things are exempt, as the guarantees say: a request that lands more than 30 s
after its last check, which a test must not cause, and an outside disruption between that check and the landing.
A signal binds the removals that are decided after it was sent, and a report binds every removal.

`broken_by_restart` judges a WorkerDeployment from the same kind of story.
"""

import math
import re
from dataclasses import dataclass
from itertools import groupby, pairwise

from tests.support import restriction_promises
from tests.support.audit import Audit
from tests.support.judge import Judge, ordinal_of
from tests.support.restrictions import Restrictions
from tests.support.story import COMPLETE, EVERY


@dataclass(frozen=True)
class Broken:
    promise: str
    detail: str

    def __str__(self):
        return f"{self.promise}: {self.detail}"


@dataclass(frozen=True)
class Restart:
    """Of one version's Deployment, with no pod unavailable. `begun` has the bounds of each change of its template."""

    deployment: str
    replicas: int
    begun: list[tuple[float, float]]
    times_asked: int


def broken(events, story, restrictions=None):
    """`events` are the `PodEvent`s of the story's sets, from before the first removal until after the ending."""
    judge = Judge([event for event in events if event.owner in story.owners], story, restrictions or Restrictions())
    return [Broken(promise, detail) for promise, check in _PROMISES.items() for detail in check(judge)]


def broken_by_restart(events, story, restart):
    """Kubernetes removes these pods, and goes on through a pause. So a report binds only a restart's beginning."""
    name, begun = restart.deployment, restart.begun
    own = Audit([event for event in events if event.owner.startswith(name)])
    found = [Broken("ending", detail) for detail in _wrong_phase(story)]
    if left := story.to_restart - {removal.event.uid for removal in own.removals}:
        found.append(Broken("ending", f"{len(left)} pods of {name} were not restarted."))
    if own.removals and (least := own.least_ready()) < restart.replicas:
        found.append(Broken("budget", f"Only {least} of {restart.replicas} pods of {name} were Ready."))
    if others := [pod for pod in Audit(events).removed if not pod.startswith(name)]:
        found.append(Broken("updated", f"{others} went, though their version was not to be restarted."))
    if len(begun) > restart.times_asked:
        found.append(Broken("updated", f"{name} was restarted {len(begun)} times, not at most {restart.times_asked}."))
    return found + [
        Broken(window, f"A restart began by {latest:.3f}, though reported as {window} since {start:.3f}.")
        for window in ("paused", "closed")
        for start, end in story.windows(window)
        for earliest, latest in begun
        if start < earliest and latest < end
    ]


def _budget(judge):
    for going in (removal.event for removal in judge.replacements if removal.serving):
        budget = max(judge.given("budget", going.owner, going))
        if len(spent := judge.spent(going.owner, going, excuse_maintenance=True)) >= budget:
            yield f"{going.pod} went at {going.at:.3f} while {spent} were down or held a slot, of a budget of {budget}."


def _one_zone(judge):
    yield from restriction_promises.other_zones_of_the_set(judge)
    for going in (removal.event for removal in judge.removals if removal.serving):
        for owner in judge.story.owners:
            if owner != going.owner and (spent := judge.spent(owner, going, excuse_maintenance=False)):
                yield f"{going.pod} went at {going.at:.3f} while {spent} of another set were down or held a slot."


def _vanished(judge):
    """A deleted set holds the others back until it returns, or its pods have been gone for `readyTimeout`."""
    story = judge.story
    for going in (removal.event for removal in judge.removals if removal.serving):
        for owner in story.owners:
            if owner != going.owner and story.throughout("missed", owner, judge.checked(going), going.at):
                lasts = [past[-1] for pod in judge.pods_of(owner) if (past := judge.past(pod, going))]
                if any(last.state != "gone" or going.at - last.earliest < story.ready_timeout for last in lasts):
                    yield f"{going.pod} went at {going.at:.3f} while the set {owner} was deleted."


def _comes_back(judge):
    """No pod goes whose replacement the rollout could know to be refused."""
    story = judge.story
    for going in (removal.event for removal in judge.removals):
        if story.throughout("deleted", going.owner, judge.checked(going), going.at):
            yield f"{going.pod} went at {going.at:.3f}, though its set was deleted."
    for going in (removal.event for removal in judge.replacements):
        went, checked = f"{going.pod} went at {going.at:.3f}", judge.checked(going)
        wanted = [f"{going.owner}-{ordinal}" for ordinal in range(min(judge.seen("replicas", going.owner, going)))]
        if missing := [pod for pod in wanted if story.throughout("uncreated", pod, checked, going.at)]:
            yield f"{went}, though Kubernetes had failed to create {missing}."
        elif story.dry_runs and _refused(story, going.owner, checked, going.at):
            yield f"{went}, though admission was refusing its replacement."
        elif not story.dry_runs and (first := _on_trial(judge, going, wanted)):
            yield f"{went} before {first} had shown that admission takes a replacement."


def _refused(story, owner, start, end):
    targets = set(story.values("target", owner, start, end))
    return all(refused == EVERY or {refused} == targets for refused in story.values("refused", owner, start, end))


def _on_trial(judge, going, wanted):
    """A pod that went before, if admission has refused since before any pod of the set was created on the target."""
    story = judge.story
    created = [
        past[-1]
        for pod in judge.pods_of(going.owner)
        if (past := judge.past(pod, going)) and past[0].uid != past[-1].uid
    ]
    if any(story.revisions[each.uid] in judge.seen("target", going.owner, going) for each in created):
        return None
    for pod in wanted:
        past = judge.past(pod, going)
        taken = [each for each in past if id(each) in judge.ours and each.uid == past[-1].uid]
        if taken and _refused(story, going.owner, judge.checked(taken[0]), going.at):
            return pod
    return None


def _delay(judge):
    """The other half of the delay, from a replacement's Ready, is a slot of the budget."""
    for owner in judge.story.owners:
        serving = [each.event for each in judge.removals if each.serving and each.event.owner == owner]
        for first, going in pairwise(serving):
            if (gap := going.at - first.earliest) < (delay := min(judge.given("delay", owner, going))):
                yield f"{going.pod} went at {going.at:.3f}, {gap:.3f} s after {first.pod}, with a delay of {delay} s."


def _none_during(window, *, by_pod=False):
    def check(judge):
        for going in (removal.event for removal in judge.removals):
            for start, end in judge.story.windows(window, going.pod if by_pod else None):
                if start < going.earliest and going.at < end:
                    yield f"{going.pod} went at {going.at:.3f}, though reported as {window} since {start:.3f}."

    return check


def _maintenance(judge):
    """Also from the request, so that a rollout cannot escape by never reporting the pod."""
    yield from _none_during("skipped", by_pod=True)(judge)
    for going in (removal.event for removal in judge.removals):
        for start, end in judge.story.windows("maintenance", going.pod):
            # A request that names a pod which the set does not have is refused.
            known = ordinal_of(going.pod) < min(judge.story.values("replicas", going.owner, start, going.at))
            if known and start < judge.decided(going) and going.at < end:
                yield f"{going.pod} went at {going.at:.3f}, though in maintenance since {start:.3f}."


def _updated(judge):
    for going in (removal.event for removal in judge.replacements):
        revision = judge.story.revisions[going.uid]
        if going.uid not in judge.story.restartable and set(judge.seen("target", going.owner, going)) == {revision}:
            yield f"{going.pod} went at {going.at:.3f}, though it ran the target revision {revision}."


def _partition(judge):
    """Below it a pod goes only to take back a release that has reached it: by a rollback, a revert or a repair."""
    story = judge.story
    for removal in judge.replacements:
        going, revision = removal.event, story.revisions[removal.event.uid]
        if ordinal_of(going.pod) >= min(judge.seen("partition", going.owner, going)) or revision in story.undoable:
            continue
        targets = [each for each, _ in groupby(story.values("target", going.owner, -math.inf, going.at))]
        reached, reverted = judge.by_pod[going.pod][0].uid != going.uid, len(set(targets)) < len(targets)
        if not (reached and (reverted or not removal.serving)):
            yield f"{going.pod} went at {going.at:.3f}, though below the partition."


def _stall(judge):
    """An ordinal that does not turn Ready on the target is a stall, however often and by whom its pod is created."""
    story = judge.story
    # Twice over, for a pod's grace period and a rollout that notices late.
    limit = 2 * story.ready_timeout
    for opened, closed in story.windows("waiting"):
        for pod, events in list(judge.by_pod.items()):
            for start in (max(opened, each.at) for each in events if each.state == "unready"):
                if start + limit < closed and _never_ready(story, events, start, start + limit):
                    yield f"{pod} was not Ready from {start:.3f} for {limit} s, and the rollout reported no stall."
                    break


def _never_ready(story, events, start, end):
    owner, pod = events[0].owner, events[0].pod
    uids = {
        each.uid
        for each in [
            *[each for each in events if each.at <= start][-1:],
            *(each for each in events if start < each.at <= end),
        ]
    }
    return (
        max(story.values("partition", owner, start, end))
        <= ordinal_of(pod)
        < min(story.values("replicas", owner, start, end))
        and len({*story.values("target", owner, start, end), *(story.revisions[uid] for uid in uids)}) == 1
        and not any(each.state == "ready" and each.uid in uids for each in events)
        and not story.during("maintenance", pod, start, end)
    )


def _true_of_pods(*phases):
    def check(judge):
        story = judge.story
        for ending in (each for each in story.endings if each.phase in phases):
            for owner in story.owners:
                for ordinal in range(min(story.values("replicas", owner, ending.read, ending.at))):
                    if fault := _belies(judge, ending, owner, f"{owner}-{ordinal}"):
                        yield f"The rollout was {ending.phase}, but {owner}-{ordinal} {fault}: {ending.message}"

    return check


def _belies(judge, ending, owner, pod):
    """What was wrong with the pod for all the time in which the rollout may have read it."""
    story, when = judge.story, (ending.read, ending.at)
    events = [each for each in judge.by_pod[pod] if each.earliest <= ending.at]
    events = [each for each in events if each.at <= ending.read][-1:] + [
        each for each in events if each.at > ending.read
    ]
    revisions = {story.revisions[each.uid] for each in events if each.state in ("ready", "unready")}
    marked = story.during("maintenance", pod, *when)
    # In maintenance a pod need not be available, so it may be terminating.
    leaving = {story.revisions[each.uid] for each in events if marked and each.state == "terminating"}
    if (revisions | leaving) & set(story.values("target", owner, *when)):
        return None
    below = ordinal_of(pod) < max(story.values("partition", owner, *when))
    chosen = judge.restrictions.rollout_of(ending).chooses(pod)
    if not chosen and any(each.state in ("terminating", "gone") for each in events):
        return None
    if not revisions:
        excused = (marked and ending.phase != "Completed") or (below and not marked) or not chosen
        return None if excused else "was missing"
    fault = f"ran {' or '.join(sorted(revisions))}"
    if not chosen and ending.phase != "Completed":
        # A message names the first few, and counts the rest.
        named = pod in ending.skipped or re.search(rf"\b{pod}\b|and \d+ more", ending.message)
        return None if named or (below and ending.phase == "RolledBack") else f"{fault}, and was not named"
    abandoned = {*story.values("abandoned", owner, ending.at, ending.at)} == revisions
    if ending.phase == "Completed" or not (marked or (below and not abandoned)):
        return fault
    # A rollback need name only what it has failed to take back.
    must_name = abandoned or ending.phase != "RolledBack"
    return f"{fault}, and was not named as skipped" if must_name and pod not in ending.skipped else None


def _claims(judge):
    for claim, uid in judge.story.claims_before.items():
        if judge.story.claims_after.get(claim) != uid:
            yield f"The claim {claim} is gone, or is another one now."


def _wrong_phase(story):
    if (ending := story.ending) is None:
        yield "The rollout reported no ending."
    elif ending.phase not in story.may_end_as:
        expected = " or ".join(story.may_end_as)
        yield f"The faults are over, and the rollout is {ending.phase}, not {expected}: {ending.message}"


def _ending(judge):
    story, ending = judge.story, judge.story.ending
    yield from _wrong_phase(story)
    if ending and ending.phase in COMPLETE:
        for owner in story.owners:
            [replicas], [target] = (story.values(each, owner, math.inf, math.inf) for each in ("replicas", "target"))
            [partition] = story.values("partition", owner, math.inf, math.inf)
            for pod in (f"{owner}-{ordinal}" for ordinal in range(partition, replicas)):
                if any(end == math.inf for _, end in story.windows("maintenance", pod)):
                    continue
                last = judge.by_pod[pod][-1] if judge.by_pod[pod] else None
                if last is None or last.state != "ready" or story.revisions[last.uid] != target:
                    yield f"The rollout is {ending.phase}, but {pod} is not Ready on revision {target}."
                elif last.uid in story.to_restart:
                    yield f"The rollout is {ending.phase}, but {pod} was not restarted."


_PROMISES = {
    "budget": _budget,
    "one zone": _one_zone,
    "vanished": _vanished,
    "comes back": _comes_back,
    "delay": _delay,
    "maintenance": _maintenance,
    "paused": _none_during("paused"),
    "closed": _none_during("closed"),
    "updated": _updated,
    "partition": _partition,
    "only": restriction_promises.only,
    "templates restored": restriction_promises.templates_restored,
    "windows": restriction_promises.windows,
    "set delay": restriction_promises.set_delay,
    "checkpoint": restriction_promises.checkpoint,
    "last": restriction_promises.last,
    "claims": _claims,
    "stall": _stall,
    "rolled back": _true_of_pods("RolledBack"),
    "completed": _true_of_pods(*COMPLETE),
    "ending": _ending,
}
