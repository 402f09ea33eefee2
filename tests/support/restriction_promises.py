"""The promises of `zoneLabel`, `setDelay`, `pauseAfter: [zone]`, `last`, `only` and `windows`."""

import math
from itertools import pairwise

from tests.support.judge import ordinal_of
from tests.support.story import COMPLETE

# A rollout may act on what its pods have answered for this long.
_ANSWER_HOLDS = 10.5


def other_zones_of_the_set(judge):
    """Maintenance is no excuse here."""
    for going in _serving(judge.removals):
        spent = judge.spent(going.owner, going, excuse_maintenance=False)
        if others := [pod for pod in spent if not judge.zones(pod, going) & judge.zones(going.pod, going)]:
            yield f"{going.pod} went at {going.at:.3f} while {others} of another zone were down or held a slot."


def set_delay(judge):
    """Trouble in the next zone does not cut it short."""
    for first, going in _changes_of_zone(judge):
        back = [each for each in judge.past(first.pod, going) if each.at > first.at and each.state == "ready"]
        if not back or _is_under_way(judge, first, going):
            continue
        # A zone is whole again once a pod that it waits for is scaled away.
        if ordinal_of(first.pod) >= min(judge.story.values("replicas", first.owner, first.at, back[0].at)):
            continue
        if (gap := going.at - back[0].earliest) < judge.restrictions.set_delay:
            yield f"{going.pod} went at {going.at:.3f}, only {gap:.3f} s after {first.pod} of another zone was back."


def checkpoint(judge):
    """Once a rollout has replaced every pod of a zone, it pauses before it goes on with another."""
    restrictions = judge.restrictions
    for first, going in _changes_of_zone(judge) if restrictions.pause_after_zone else ():
        rollout, zone = restrictions.rollout_of(going.uid), judge.zones(first.pod, first)
        own = [each for each in _serving(judge.removals) if restrictions.rollout_of(each.uid) is rollout]
        since = {each.pod: each.at for each in reversed(own) if each.at < going.at}
        pods = [pod for pod in judge.pods_of(first.owner) if restrictions.zones_of(pod, 0, going.at) & zone]
        is_known = (first.owner, first.pod) not in zone
        finished = is_known and all(pod in since and _is_on_target(judge, pod, going) for pod in pods)
        # A reset run counts only its own removals towards a checkpoint.
        if finished and going.at < min(rollout.rolls_back, rollout.reset):
            begun = min(since[pod] for pod in pods)
            if not any(begun < paused < going.at for paused, _ in judge.story.windows("paused")):
                yield f"{going.pod} went at {going.at:.3f}, with no pause after the zone of {first.pod}."


def last(judge):
    """A pod in `last` goes after the rest of its set, and the leader after every zone."""
    restrictions = judge.restrictions
    for going in _serving(judge.replacements):
        began = _turn_began(judge, going)
        leaders = restrictions.leaders_in(began - _ANSWER_HOLDS, going.at)
        if leaders == {going.pod}:
            first = [pod for owner in judge.story.owners for pod in judge.pods_of(owner)]
        elif going.pod in restrictions.last:
            first = [pod for pod in judge.pods_of(going.owner) if pod not in (*restrictions.last, *leaders)]
        else:
            continue
        if left := [pod for pod in first if pod != going.pod and _awaits_its_turn(judge, pod, going, began)]:
            yield f"{going.pod} went at {going.at:.3f}, though {left} were to go before it."


def only(judge):
    """No other pod is removed, drained or asked to step down. The chosen ones are restarted, if that was asked."""
    restrictions = judge.restrictions
    for going in (removal.event for removal in judge.removals):
        if not (rollout := restrictions.rollout_of(going.uid)).chooses(going.pod):
            yield f"{going.pod} went at {going.at:.3f}, though only {list(rollout.only)} were chosen."
    for call in restrictions.calls:
        if call.hook != "after" and not call.rollout.chooses(call.pod):
            yield f"{call.hook} ran on {call.pod} at {call.at:.3f}, though only {list(call.rollout.only)} were chosen."
    for ending in (each for each in judge.story.endings if each.phase in COMPLETE):
        rollout = restrictions.rollout_of(ending)
        for pod in (pod for pod in rollout.only if pod not in ending.skipped):
            now = [each for each in judge.by_pod[pod] if each.at <= ending.at][-1:]
            wanted = ordinal_of(pod) < min(judge.story.values("replicas", pod.rpartition("-")[0], 0, ending.at))
            if wanted and any(each.uid in rollout.restarts and each.state == "ready" for each in now):
                yield f"The rollout was {ending.phase}, but {pod} was not restarted."


def templates_restored(judge):
    """`images` go into every set, also one with no chosen pod. Any pod that it creates would run them."""
    for ending in (each for each in judge.story.endings if each.phase == "RolledBack"):
        rollout = judge.restrictions.rollout_of(ending)
        for owner, revision in rollout.wrote.items() if rollout.only else ():
            if judge.story.values("target", owner, ending.at, ending.at) == [revision]:
                yield f"The rollout was RolledBack at {ending.at:.3f}, but left the template of {owner} on {revision}."


def windows(judge):
    """A turn begins with `stepDown`, `before` or the removal, whichever comes first. One that has begun is finished."""
    restrictions = judge.restrictions
    steps = [
        (f"{call.hook} ran on {call.pod}", call.uid, call.rollout, call.decided, call.at)
        for call in restrictions.calls
        if call.hook != "after"
    ] + [
        (f"{going.pod} went", going.uid, restrictions.rollout_of(going.uid), judge.decided(going), going.at)
        for going in _serving(judge.removals)
    ]
    for what, uid, rollout, decided, at in steps:
        if not (rollout.may_begin(decided, at) or _has_begun(judge, uid, decided)):
            yield f"{what} at {at:.3f}, outside the windows {list(rollout.windows)}."


def _has_begun(judge, uid, decided):
    """The pod is drained, or was asked within a window to step down, less than `readyTimeout` ago."""
    calls = [call for call in judge.restrictions.calls if call.uid == uid and call.at < decided]
    return [call.hook for call in calls if call.hook != "stepDown"][-1:] == ["before"] or any(
        call.hook == "stepDown"
        and decided < call.at + judge.story.ready_timeout
        and call.rollout.may_begin(call.decided, call.at)
        for call in calls
    )


def _serving(removals):
    return [removal.event for removal in removals if removal.serving]


def _changes_of_zone(judge):
    """Each two successive removals of serving pods in different zones, with no repair in between."""
    for first, going in pairwise(judge.replacements):
        one, other = first.event, going.event
        former = judge.zones(one.pod, one)
        # A pod that had no zone begins the one in which it comes back.
        former = judge.zones(one.pod, other) if (one.owner, one.pod) in former else former
        if first.serving and going.serving and not former & judge.zones(other.pod, other):
            yield one, other


def _turn_began(judge, going):
    drains = [call.decided for call in judge.restrictions.calls if call.uid == going.uid and call.hook == "before"]
    return min([judge.decided(going), *(at for at in reversed(drains) if at < going.at)][:2])


def _is_under_way(judge, first, going):
    """Whether a rollout has removed another pod of its zone, whose slot may have been held as its turn began."""
    story, began, zones = judge.story, _turn_began(judge, going), judge.zones(going.pod, going)
    soak = max(*story.values("delay", going.owner, 0, going.at), *judge.seen("min_ready", going.owner, going))
    for taken in (removal.event for removal in judge.removals if removal.event.at < first.at):
        now = judge.past(taken.pod, going)[-1]
        settled = now.state == "ready" and now.at < began - soak
        if not settled and judge.restrictions.zones_of(taken.pod, taken.at, going.at) & zones:
            return True
    return False


def _is_on_target(judge, pod, going):
    past = judge.past(pod, going)
    return set(judge.seen("target", past[-1].owner, going)) == {judge.story.revisions[past[-1].uid]}


def _awaits_its_turn(judge, pod, going, began):
    """It served on another revision all through the turn of `going`, and nothing excused it."""
    story, past = judge.story, judge.past(pod, going)
    if not past or past[-1].state != "ready" or past[-1].at > began:
        return False
    owner = past[-1].owner
    return (
        story.revisions[past[-1].uid] not in story.values("target", owner, began, going.at)
        and judge.restrictions.rollout_of(going.uid).chooses(pod)
        and max(story.values("partition", owner, -math.inf, going.at))
        <= ordinal_of(pod)
        < min(story.values("replicas", owner, began, going.at))
        and not story.during("maintenance", pod, began - story.lag, going.at)
    )
