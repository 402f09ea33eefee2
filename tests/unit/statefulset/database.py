"""A `World` whose pods answer checks, know who leads, and take calls.

db = Database(3, CHECK, LEADER, leader="cache-2")
db.rolls()
assert db.log == ["remove cache-1", "remove cache-0", "stepDown cache-2", "remove cache-2"]
"""

from steadyroll.core.lease import Lease
from steadyroll.core.steps import Done, Pause, Sleep
from steadyroll.model.progress import Phase
from steadyroll.model.reasons import Reason
from steadyroll.statefulset import lookups
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.steps import Remove, Run
from tests.unit.statefulset.world import World, olds, statefulset

CHECK = "checks: [{exec: {command: [health]}}]"
FINDS_LEADER = "leader: {exec: {command: [leads]}}"
LEADER = "leader: {exec: {command: [leads]}, stepDown: {exec: {command: [resign]}}}"
AFTER = "hooks: {after: {exec: {command: [undrain]}}}"
HOOKS = "hooks: {before: {exec: {command: [drain]}}, after: {exec: {command: [undrain]}}}"
PASSED, FAILED = Answer(passed=True, said="exit code 0"), Answer(passed=False, said="exit code 1")


def annotated(*settings):
    return {"steadyroll/spec": "\n".join(settings)}


class Database(World):
    def __init__(self, sets, *settings, leader=None, **spec):
        """`sets` is a number of outdated pods, or sets."""
        built = [statefulset(*olds(sets), annotations=annotated(*settings))] if isinstance(sets, int) else sets
        super().__init__(*built, **spec)
        self.leaders = {leader} - {None}
        # The pods that fail their checks, and the hooks that fail.
        self.failing, self.failing_hooks = set(), set()
        self.asked, self.log = [], []
        self.lookup_results[lookups.MayStartOn] = True

    def decide(self):
        """Calls are started, and run until `answers`."""
        while True:
            step = super().decide()
            if isinstance(step, Run):
                self._start(step)
            elif step.reason != Reason.LEADER_FOUND:
                return step

    @property
    def calls(self):
        self.decide()
        return [f"{call.hook} {call.pod}" for call in self.state.calls]

    def answers(self, answer=None):
        """Ends the calls that run. A `stepDown` that is left to pass hands over."""
        self.decide()
        for call in self.state.calls:
            given = answer or (FAILED if call.hook in self.failing_hooks else PASSED)
            if call.candidate and answer is None and given.passed:
                self.leaders = {call.candidate}
            self.state = self.state.answered(call, given)

    def rolls(self, bad=(), seconds=120):
        """Plays on for at most so long without a change."""
        idle = 0
        while idle < seconds:
            match step := self.decide():
                case Remove():
                    idle = 0
                    self._remove(step)
                case Done() | Pause():
                    return step
                case _ if self.state.calls:
                    self.answers()
                case Sleep():
                    self.now = step.until
                case _ if self._controller(bad):
                    idle = 0
                case _ if self.progress.phase is Phase.PAUSED:
                    return step
                case _ if idle < 120:
                    idle += 1
                case _:
                    # Every backoff has reached its longest by now, so a plan each second would only cost time.
                    self.passes(29)
                    idle += 30
        return step

    def _start(self, step):
        drains = (*self.state.ledger.drains, *step.begun_drains)
        if step.lease:
            self.leases[step.lease.name] = Lease(step.lease.name, "1", True, step.lease.record.but(drains=drains))
        self.state = self.state.but(calls=(*self.state.calls, *step.calls), ledger=self.state.ledger.but(drains=drains))
        self.log += [f"{call.hook} {call.pod}" for call in step.calls]

    def _remove(self, step):
        self.log += [f"remove {pod.pod}" for pod in step.pods]
        return super()._remove(step)

    def _answer(self, lookup):
        if not isinstance(lookup, lookups.Ask) or lookups.Ask in self.lookup_results:
            return super()._answer(lookup)
        self.asked.append((lookup.action.command[0], lookup.pod))
        passes = lookup.pod in self.leaders if lookup.purpose == "leader" else lookup.pod not in self.failing
        return PASSED if passes else FAILED
