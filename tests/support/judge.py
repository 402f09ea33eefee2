"""What the auditor in `promises.py` asks about a removal: whose it was, what its last check saw, and what was down."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from tests.support.audit import Audit


def ordinal_of(pod):
    return int(pod.rpartition("-")[2])


class Judge:
    def __init__(self, events, story, restrictions):
        self.events, self.story, self.restrictions = events, story, restrictions
        self.position = {id(event): index for index, event in enumerate(events)}
        self.by_pod = defaultdict(list)
        for event in events:
            self.by_pod[event.pod].append(event)
        self.removals = [
            replace(removal, serving=False) if removal.event.uid in story.repairs else removal
            for removal in Audit(events).removals
            if self._is_ours(removal.event)
        ]
        self.ours = {id(removal.event) for removal in self.removals}
        # The last step of a scale-down has no replacement, and is no matter of revisions or the budget.
        self.replacements = [removal for removal in self.removals if self._expected(removal.event)]

    def _is_ours(self, going):
        return going.uid not in self.story.outside and (going.uid in self.story.checked or self._expected(going))

    def _expected(self, going):
        return ordinal_of(going.pod) < min(self.seen("replicas", going.owner, going))

    def checked(self, going):
        return self.story.checked.get(going.uid, going.earliest - self.story.lag)

    def decided(self, going):
        return self.story.decided.get(going.uid, min(self.checked(going), going.earliest - self.story.lag))

    def seen(self, setting, owner, going):
        """What the last check may have read from the cluster."""
        return self.story.values(setting, owner, self.checked(going), going.at)

    def given(self, setting, owner, going, since=math.inf):
        """What may have been in force by signal, which only a new decision takes up."""
        return self.story.values(setting, owner, min(self.decided(going), since - self.story.lag), going.at)

    def zones(self, pod, going):
        """Where the last check may have found that pod."""
        return self.restrictions.zones_of(pod, self.checked(going), going.at)

    def pods_of(self, owner):
        return [pod for pod, events in self.by_pod.items() if events and events[0].owner == owner]

    def past(self, pod, going):
        return [each for each in self.by_pod[pod] if self.position[id(each)] < self.position[id(going)]]

    def spent(self, owner, going, *, excuse_maintenance):
        """The pods of a set that were down or held a slot when `going` went, by no fault that is exempt."""
        found, replicas, checked = [], min(self.seen("replicas", owner, going)), self.checked(going)
        if self.story.during("deleted", owner, checked, going.at):
            return found
        for pod in sorted({*self.pods_of(owner), *(f"{owner}-{ordinal}" for ordinal in range(replicas))} - {going.pod}):
            past = self.past(pod, going)
            taken = next((each for each in reversed(past) if id(each) in self.ours), None)
            # Maintenance excuses nothing that the rollout did after it was lifted.
            since = max(self.decided(going), taken.earliest if taken else -math.inf)
            if excuse_maintenance and self.story.during("maintenance", pod, since, going.at):
                continue
            if ordinal_of(pod) < replicas:
                down = self._down_since(past, going) < checked
            else:
                down = past and past[-1].state == "terminating" and past[-1].at < checked
            if down or (taken and self._holds_slot(taken, past, going)):
                found.append(pod)
        return found

    def _min_ready(self, owner, going):
        return min(self.seen("min_ready", owner, going))

    def _down_since(self, past, going):
        """A pod that is Ready in its first event has been so for long."""
        last = past[-1] if past and past[-1].state == "ready" else None
        if last and (len(past) == 1 or going.at - last.earliest >= self._min_ready(last.owner, going)):
            return math.inf
        since = -math.inf
        for before, event in pairwise(past):
            if before.state == "ready":
                since = event.at
        return since

    def _holds_slot(self, taken, past, going):
        """Until a successor has been Ready, unbroken, for the longer of the delay and `minReadySeconds`."""
        after = [each for each in past if self.position[id(each)] > self.position[id(taken)]]
        if taken.uid in self.story.forgotten:
            return False
        if not self._expected(taken) or self._was_away_for_delay(taken, after, going):
            return False
        return not any(
            event.state == "ready"
            and following.at - event.earliest >= self._min_ready(taken.owner, going)
            and following.at - event.earliest >= min(self.given("delay", taken.owner, going, event.earliest))
            for event, following in pairwise([*after, going])
        )

    def _was_away_for_delay(self, taken, after, going):
        """An ordinal that is scaled away keeps its slot for what is left of the delay."""
        for start, end in self.story.spans("replicas", taken.owner, lambda count: count <= ordinal_of(taken.pod)):
            if taken.at < start <= going.at:
                last = next((each for each in reversed(after) if each.at < start), None)
                since = last.earliest if last and last.state == "ready" else start
                if min(end, going.at) - since >= min(self.given("delay", taken.owner, going, since)):
                    return True
        return False
