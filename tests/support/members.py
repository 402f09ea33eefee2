"""A model of a database in the pods: members that elect a leader, catch up, drain and undrain.

The simulation and the chaos runs each connect it to their pods, and judge removals by what it knows.
"""

import math

_ELECTION = 1.0
# By the path that runs it.
HOOKS = {"resign": "stepDown", "drain": "before", "undrain": "after"}


def annotation(setup, interval="2s"):
    """The `steadyroll/spec` for a setup's `checks`, `leader`, `step_down` and `hooks`."""
    lines = [f"checks: [{{http: {{port: 80, path: /health}}, interval: {interval}}}]"] * setup.checks
    finds = {"action": "http: {port: 80, path: /leads, timeout: 30}", "selector": "selector: role=leader"}.get(
        setup.leader
    )
    steps_down = ", stepDown: {http: {port: 80, path: '/resign/$(CANDIDATE)'}}" * setup.step_down
    lines += [f"leader: {{{finds}{steps_down}}}"] * bool(finds)
    lines += [
        "hooks: {before: {http: {port: 80, path: /drain}}, after: {http: {port: 80, path: /undrain}}}"
    ] * setup.hooks
    return "\n".join(lines)


class Membership:
    """`pods` is kept current by its owner, and gives each name a `name`, `uid` and `state`.

    `loop` has `now` and `after(seconds, function)`. Of `setup` it reads `leader` and `catch_up`.
    """

    def __init__(self, setup, pods, loop, dice):
        self.setup, self.pods, self.loop, self._dice = setup, pods, loop, dice
        self.leader, self.led_since, self._electing = None, -math.inf, False
        # By UID: the spans in which a member lags, and those whose drain has ended.
        self.lags, self.drained = {}, set()
        # Ordinals stay drained through a replacement, until they are undrained.
        self.owed = set()

    def entered(self, pod):
        """The pod has a new state."""
        if pod.state == "ready" and self.setup.catch_up:
            self.lags.setdefault(pod.uid, [(-math.inf, self.loop.now + self.setup.catch_up)])
        if pod is self.leader and pod.state != "ready":
            self._lead(None)
        if self.setup.leader and self.leader is None and not self._electing:
            self._electing = True
            self.loop.after(_ELECTION, self.elect)

    def elect(self, _=None):
        self._electing = False
        ready = [pod for pod in self.pods.values() if pod.state == "ready" and pod is not self.leader]
        if ready and self.setup.leader:
            self._lead(self._dice.choice(ready))

    def lag(self, change):
        """`change` is a pod's name, and the seconds for which it fails its check."""
        if (pod := self.pods.get(change[0])) and pod.state == "ready":
            self.lags.setdefault(pod.uid, []).append((self.loop.now, self.loop.now + change[1]))

    def carry_out(self, verb, pod, candidate):
        """Whether a running member says yes to the path `/verb/candidate`."""
        return getattr(self, f"_{verb}")(pod, candidate)

    def _health(self, pod, _):
        return not (self._lags(pod, self.loop.now, self.loop.now) or pod.uid in self.drained)

    def _leads(self, pod, _):
        return pod is self.leader

    def _resign(self, pod, candidate):
        if pod is self.leader and (other := self.pods.get(candidate)) and other.state == "ready":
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
        """Extend it to publish the change."""
        self.leader, self.led_since = pod, self.loop.now
