"""Connects the model database to the model cluster.

It also judges each removal by what the members themselves know, and so shares nothing with the planner.
"""

import math
from dataclasses import replace

from tests.faults.simulation.objects import is_bad
from tests.support.members import HOOKS, Membership
from tests.support.promises import Broken
from tests.support.restrictions import Call

_DRAIN = 0.5
# A rollout may act on an answer for this long.
_ANSWER_HOLDS = 10.5


class Members(Membership):
    def __init__(self, world):
        plain = replace(world.setup, checks=False, leader=None, step_down=False, hooks=False, catch_up=0)
        super().__init__(plain, world.cluster.pods, world.loop, world.random)
        self.world, self.cluster, self.broken = world, world.cluster, []
        # Until when each of these does nothing, or fails.
        self.ignored_until = {"resign": 0, "drain": 0, "undrain": 0}
        self.cluster.members, self._annotated_at = self, -math.inf
        if not world.setup.released:
            self.setup = world.setup
            if self.setup.leader:
                self._lead(self.cluster.pods[f"a-{self.setup.replicas - 1}"])

    def annotated(self):
        """After an upgrade. Until now the pods were no database."""
        self.setup, self._annotated_at = self.world.setup, self.loop.now
        self.elect()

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
            return 200 if self.carry_out(verb, pod, candidate) else 503

        if verb == "drain" and pod:
            self._judge_turn(attempt, pod)
            self.owed.add(name)
        if verb in HOOKS and pod and not (verb == "resign" and self._is_repair(pod)):
            decided = max(attempt.activity.planned, self.loop.now - _ANSWER_HOLDS)
            call = Call(HOOKS[verb], name, pod.uid, attempt.rollout, decided, self.loop.now)
            self.cluster.restrictions.calls.append(call)
            if verb == "resign":
                self._judge_step_down(call)
        if verb in self.ignored_until:
            self.world.say(f"  {attempt.activity.run.id}: {path} on {name}")
            self.world.counts[f"call {verb}"] += 1
        return {"drain": _DRAIN, "leads": self.setup.leader_answers_in}.get(verb, 0), status

    def _lead(self, pod):
        changed = (self.leader, pod)
        super()._lead(pod)
        self.world.say(f"    {pod.name if pod else 'nobody'} leads")
        # The first has always led, and one that is removed still leads at that moment.
        since = self.loop.now + 1e-6 if self.loop.now else -math.inf
        self.cluster.restrictions.leaders.append((since, pod and pod.name))
        for each in filter(None, changed):
            each.leads = each is pod
            if each.state != "gone":
                self.cluster.changed("pods", each)

    # The promises

    def removing(self, attempt, pod):
        """Just before steadyroll's request removes this pod."""
        if pod.state != "ready" or attempt.started < self._annotated_at:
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

    def _judge_step_down(self, call):
        """The auditor cannot see that a leader went too soon, since it has ceased to lead by its removal."""
        story, during = self.world.story, (call.decided, call.at)
        for pod in self.cluster.pods.values():
            name = pod.owner.name
            if (
                pod.name != call.pod
                and pod.owner_uid
                and pod.state == "ready"
                and pod.transition < call.decided
                and pod.image not in story.values("target", name, *during)
                and max(story.values("partition", name, -math.inf, call.at)) <= pod.ordinal
                and pod.ordinal < min(story.values("replicas", name, *during))
                and call.rollout.chooses(pod.name)
                and not story.during("maintenance", pod.name, *during)
            ):
                self._note("leader last", f"{call.pod} was asked to step down before {pod.name} was replaced")

    def _unseen_for(self):
        """A pod that the rollout has not seen Ready is not asked, and counts as down."""
        return math.inf if self.world.stale_until else self.setup.watch_lag + 0.5

    def _note(self, promise, detail):
        self.broken.append(Broken(promise, f"{detail}, at {self.loop.now:.3f}."))
