"""A model of a database in the pods: members that elect a leader, catch up, drain and undrain.

It also judges each removal by what the members themselves know, and so shares nothing with the planner.
"""

import math

from tests.faults.simulation.objects import is_bad
from tests.support.promises import Broken
from tests.support.restrictions import Call

_ELECTION, _DRAIN = 1.0, 0.5
# A rollout may act on an answer for this long.
_ANSWER_HOLDS = 10.5
_HOOKS = {"resign": "stepDown", "drain": "before", "undrain": "after"}


def annotation(setup):
    lines = ["checks: [{http: {port: 80, path: /health}}]"] * setup.checks
    finds = {"action": "http: {port: 80, path: /leads, timeout: 30}", "selector": "selector: role=leader"}.get(
        setup.leader
    )
    steps_down = ", stepDown: {http: {port: 80, path: '/resign/$(CANDIDATE)'}}" * setup.step_down
    lines += [f"leader: {{{finds}{steps_down}}}"] * bool(finds)
    lines += [
        "hooks: {before: {http: {port: 80, path: /drain}}, after: {http: {port: 80, path: /undrain}}}"
    ] * setup.hooks
    return "\n".join(lines)


class Members:
    def __init__(self, world):
        self.world, self.setup, self.cluster, self.loop = world, world.setup, world.cluster, world.loop
        self.leader, self.led_since, self._electing = None, -math.inf, False
        # By UID: the spans in which a member lags, and those whose drain has ended.
        self.lags, self.drained = {}, set()
        # Ordinals stay drained through a replacement, until they are undrained.
        self.owed = set()
        # Until when each of these does nothing, or fails.
        self.ignored_until = {"resign": 0, "drain": 0, "undrain": 0}
        self.broken = []
        self.cluster.members = self
        if self.setup.leader:
            self._lead(self.cluster.pods[f"a-{self.setup.replicas - 1}"])

    def entered(self, pod):
        if pod.state == "ready" and self.setup.catch_up:
            self.lags.setdefault(pod.uid, [(-math.inf, self.loop.now + self.setup.catch_up)])
        if pod is self.leader and pod.state != "ready":
            self._lead(None)
        if self.setup.leader and self.leader is None and not self._electing:
            self._electing = True
            self.loop.after(_ELECTION, self.elect)

    def elect(self, _=None):
        self._electing = False
        ready = [pod for pod in self.cluster.pods.values() if pod.state == "ready" and pod is not self.leader]
        if ready and self.setup.leader:
            self._lead(self.world.random.choice(ready))

    def lag(self, change):
        if (pod := self.cluster.pods.get(change[0])) and pod.state == "ready":
            self.lags.setdefault(pod.uid, []).append((self.loop.now, self.loop.now + change[1]))

    def ignore(self, change):
        self.ignored_until[change[0]] = self.loop.now + change[1]

    def answer(self, attempt, name, path):
        """The seconds that a request takes, and a function that carries it out and gives its status."""
        pod, (verb, _, candidate) = self.cluster.pods.get(name), path.partition("/")

        def status():
            if not (pod and pod.started and pod.state in ("ready", "unready")) or name in self.cluster.sick:
                return 503
            if self.loop.now < self.ignored_until.get(verb, 0):
                return 200 if verb == "resign" else 500
            return 200 if getattr(self, f"_{verb}")(pod, candidate) else 503

        if verb == "drain" and pod:
            self._judge_turn(attempt, pod)
            self.owed.add(name)
        if verb in _HOOKS and pod and not (verb == "resign" and self._is_repair(pod)):
            decided = max(attempt.activity.planned, self.loop.now - _ANSWER_HOLDS)
            call = Call(_HOOKS[verb], name, pod.uid, attempt.rollout, decided, self.loop.now)
            self.cluster.restrictions.calls.append(call)
        if verb in self.ignored_until:
            self.world.say(f"  {attempt.activity.run.id}: {path} on {name}")
            self.world.counts[f"call {verb}"] += 1
        return {"drain": _DRAIN, "leads": self.setup.leader_answers_in}.get(verb, 0), status

    def _health(self, pod, _):
        return not (self._lags(pod, self.loop.now, self.loop.now) or pod.uid in self.drained)

    def _leads(self, pod, _):
        return pod is self.leader

    def _resign(self, pod, candidate):
        if pod is self.leader and (other := self.cluster.pods.get(candidate)) and other.state == "ready":
            self._lead(other)
        return True

    def _drain(self, pod, _):
        self.drained.add(pod.uid)
        self.owed.add(pod.name)
        return True

    def _undrain(self, pod, _):
        self.drained.discard(pod.uid)
        self.owed.discard(pod.name)
        return True

    def _lags(self, pod, start, end):
        return any(since <= start and end < until for since, until in self.lags.get(pod.uid, ()))

    def _lead(self, pod):
        changed, self.leader, self.led_since = (self.leader, pod), pod, self.loop.now
        self.world.say(f"    {pod.name if pod else 'nobody'} leads")
        self.cluster.restrictions.leaders.append((self.loop.now, pod and pod.name))
        for each in filter(None, changed):
            each.leads = each is pod
            if each.state != "gone":
                self.cluster.changed("pods", each)

    # The promises

    def removing(self, attempt, pod):
        """Just before steadyroll's request removes this pod."""
        if pod.state != "ready":
            return
        others = sum(sts.replicas for sts in self.cluster.existing_sets) > 1
        if self.setup.step_down and others and pod is self.leader and self.led_since < attempt.started:
            self._note("handover", f"{pod.name} went while it had led since {self.led_since:.3f}")
        if self._is_repair(pod):
            self.world.story.repairs.add(pod.uid)
        elif not self.setup.hooks:
            self._judge_turn(attempt, pod)
        elif pod.uid not in self.drained:
            self._note("before", f"{pod.name} went undrained")

    def ended(self, progress):
        """A closed rollout must name each pod that it leaves drained."""
        if unnamed := self._left_drained() - set(progress.after_owed):
            self._note("after", f"The rollout is {progress.phase}, and does not say that {sorted(unnamed)} is drained")

    def verdict(self):
        """A pod in maintenance may be beyond reach to the end. `ended` has seen to it that it was named."""
        running = {
            name for name, pod in self.cluster.pods.items() if not (is_bad(pod.image) or name in self.cluster.sick)
        }
        if left := self._left_drained() & running:
            self._note("after", f"The faults are over, and {sorted(left)} is still drained")
        return self.broken

    def _left_drained(self):
        """Not those that were scaled away or whose set was deleted: their successors are new members."""
        story = self.world.story
        return {name for name in self.owed if int(name[2:]) < min(story.values("replicas", name[0], 0, math.inf))}

    def _is_repair(self, pod):
        """A replacement that has yet to serve, or a member that fails its check in a rollback."""
        lagged = any(
            until > self.loop.now - _ANSWER_HOLDS - self.world.story.lag for _, until in self.lags.get(pod.uid, ())
        )
        unproven = pod.created > 0 and (lagged or pod.name in self.owed) and pod.uid not in self.drained
        return unproven or (lagged and pod.image in self.world.story.undoable)

    def _judge_turn(self, attempt, going):
        asked = attempt.activity.scheduled - _ANSWER_HOLDS
        for pod in self.cluster.pods.values() if self.setup.checks and not self.world.story.undoable else ():
            ready = pod.state == "ready" and pod.transition < attempt.activity.scheduled - self._unseen_for()
            excused = self.world.story.during("maintenance", pod.name, asked, self.loop.now) or not pod.owner_uid
            if ready and not excused and self._lags(pod, asked, self.loop.now):
                self._note("checks", f"The turn of {going.name} began while {pod.name} failed its check")

    def _unseen_for(self):
        """A pod that the rollout has not seen Ready is not asked, and counts as down."""
        return math.inf if self.world.stale_until else self.setup.watch_lag + 0.5

    def _note(self, promise, detail):
        self.broken.append(Broken(promise, f"{detail}, at {self.loop.now:.3f}."))
