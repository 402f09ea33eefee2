"""Judges each pod's turn by what the database answered: the checks, the handover and the drain.

Real time is known only within bounds, so a turn is held to what must have come before its decision.
"""

import math
from dataclasses import dataclass

from tests.support.audit import Audit, PodEvent
from tests.support.judge import ordinal_of
from tests.support.members import HOOKS
from tests.support.restrictions import Call, Restrictions

# A rollout acts on an answer within 10 s, and its request is assumed to land within 30 s.
_ANSWER_HOLDS = 40


@dataclass(frozen=True)
class Turn:
    going: PodEvent
    # When the first request to remove it reached the proxy, and when the one that removed it did.
    first_sent: float
    sent: float
    # When its last `before` passed, if no `after` has passed since.
    drained: float | None


class Turns:
    def __init__(self, database, events, requests, story, planned):
        """`planned` has each time since which no earlier decision can have begun a turn."""
        self._database, self._story, self._setup = database, story, database.setup
        self._events = [event for event in events if event.owner in database.sets]
        self._planned = [database.since, *planned]
        self._first = {event.pod: event.uid for event in reversed(self._events)}
        self._requests = [each for each in requests if each.method in ("POST", "DELETE") and "dryRun" not in each.path]
        ready = (each.event for each in Audit(self._events).removals if each.serving)
        turns = [turn for going in ready if going.uid not in story.outside and (turn := self._turn_of(going))]
        self.repairs = {turn.going.uid for turn in turns if self._may_be_repair(turn)}
        self._turns = [turn for turn in turns if turn.going.uid not in self.repairs and turn.sent > database.since]

    def tell(self, restrictions, rollout_at):
        """Gives the auditor the calls, and tighter bounds for each decision."""
        self._story.repairs |= self.repairs
        decided = {}
        for turn in self._turns:
            uid = turn.going.uid
            self._story.decided[uid] = max(self._story.decided[uid], self._decided(turn, turn.sent))
            if turn.drained:
                decided[uid, turn.drained] = self._decided(turn, turn.drained)
        for each in self._database.answers:
            if each.verb in HOOKS and not (each.verb == "resign" and each.uid in self.repairs):
                since = decided.get((each.uid, each.asked), -math.inf)
                restrictions.calls.append(
                    Call(HOOKS[each.verb], each.pod, each.uid, rollout_at(each.pod, each.at), since, each.at)
                )

    def broken(self):
        leaders_in = Restrictions(leaders=self._database.leaders).leaders_in
        for turn in self._turns:
            went, began = f"{turn.going.pod} went at {turn.going.at:.3f}", turn.drained or turn.sent
            if self._setup.hooks and not turn.drained:
                yield f"before: {went}, undrained."
            elif self._setup.checks and (silent := self._unproven(turn, since := self._decided(turn, began), began)):
                yield f"checks: {went}, though {silent} had passed no check from {since:.3f} to {began:.3f}."
            since = self._decided(turn, turn.sent)
            if self._setup.step_down and leaders_in(since, turn.sent) == {turn.going.pod}:
                yield f"handover: {went}, though it had led since {since:.3f}."

    @property
    def effects(self):
        setup, answers = self._setup, self._database.answers
        felt = {
            "checks": any(each.verb == "health" and not each.passed for each in answers),
            f"leader by {setup.leader}": setup.leader and self._turns,
            "stepDown": self._database.handovers,
            "workflow hooks" if setup.workflows else "http hooks": any(turn.drained for turn in self._turns),
        }
        return {name for name, happened in felt.items() if happened}

    def _turn_of(self, going):
        """None if no worker asked for it, as in a scale-down."""
        sent = [each for each in self._requests if going.uid.encode() in each.body and each.at < going.at]
        # One that got no status met an API server that was killed.
        landed = [each for each in sent if each.status in (200, 201)] or [each for each in sent if not each.status]
        if not landed:
            return None
        own = (each for each in self._database.answers if each.uid == going.uid and each.passed)
        hooks = [each for each in own if each.verb in ("drain", "undrain")]
        return Turn(going, sent[0].at, landed[0].at, hooks[-1].asked if hooks and hooks[-1].verb == "drain" else None)

    def _may_be_repair(self, turn):
        """A replacement serves only once the rollout has seen it pass, and any fault of a request is a no."""
        is_replacement = turn.going.uid != self._first[turn.going.pod]
        return is_replacement and (self._setup.checks or self._setup.hooks) and not turn.drained

    def _decided(self, turn, at):
        """The earliest that the answers can be on which a request of this turn, which arrived `at`, rests."""
        bounds = [each for each in self._planned if each < at]
        if not self._setup.workflows or at == turn.sent:
            bounds.append(at - _ANSWER_HOLDS)
        if self._budget(turn) == 1:
            bounds += [each.first_sent for each in self._turns if each is not turn and each.first_sent < at]
        return max(bounds, default=-math.inf)

    def _budget(self, turn):
        return max(self._story.values("budget", turn.going.owner, -math.inf, math.inf))

    def _unproven(self, turn, since, began):
        """The Ready pods without a passed check. One that has only just turned Ready may have counted as down."""
        story, answers, found, steady = self._story, self._database.answers, [], False
        passed = {each.uid for each in answers if each.verb == "health" and each.passed and since < each.at < began}
        for pod in sorted(self._first):
            past = [each for each in self._events if each.pod == pod and each.at < began]
            lately = (min(since, began - _ANSWER_HOLDS), began)
            if (
                past[-1].state == "ready"
                and not passed & {past[-1].uid, *(each.uid for each in past if each.uid in story.outside)}
                and ordinal_of(pod) < min(story.values("replicas", past[-1].owner, *lately))
                and not story.during("maintenance", pod, *lately)
            ):
                found.append(pod)
                steady |= sum(each.state == "ready" for each in past) == 1 and past[-1].uid == self._first[pod]
        return found if steady or len(found) >= self._budget(turn) else []


def left_drained(database, story):
    """Not a pod that was scaled away, or whose set was deleted: its successor is a new member."""
    return {
        pod
        for pod in database.owed
        if ordinal_of(pod) < min(story.values("replicas", pod.rpartition("-")[0], 0, math.inf))
    }
