"""What a schedule's rollout is asked to mind besides its pace. Each is chosen by itself, so they come mixed."""

from dataclasses import dataclass, replace

# A run counts the schedules that had each of these, and those in which it took effect.
FEATURES = {
    "checks": "a member said no",
    "leader by action": "a serving pod went",
    "leader by selector": "a serving pod went",
    "stepDown": "the leader handed over",
    "http hooks": "a drained pod went",
    "workflow hooks": "a drained pod went",
    "zones": "pods of two zones went",
    "only": "a rollout left the others",
    "open window": "a pod went",
    "closed window": "the rollout waited for it",
    "waves": "a wave soaked, and the next was approved",
    "rollback of waves": "an earlier wave was undone",
    "long wait": "the rollout came to rest",
    "stuck pod": "a pod was in flight all through a long wait",
    "upgrade": "the rollout was open, and had removed a pod",
}


@dataclass(frozen=True)
class Features:
    checks: bool = False
    # For so many seconds a pod that has turned Ready fails its check.
    catch_up: float = 0
    leader: str | None = None  # "action" or "selector"
    step_down: bool = False
    hooks: bool = False
    # The hooks, and the `stepDown` of a leader by selector, are workflows that the input names.
    workflows: bool = False
    zones: bool = False
    set_delay: float = 0
    only: tuple[str, ...] = ()
    window: str | None = None  # "open", or "closed" until a person opens it
    # The last wave has a bad image.
    failing_wave: bool = False

    @classmethod
    def of(cls, kind, replicas, dice, *, upgraded):
        if kind in ("partition", "churn", "versions"):
            return cls()
        chosen = cls(window=dice.choice((None, None, "open", "closed")))
        if dice.random() < 0.7:
            checks, leader = dice.random() < 0.7, dice.choice((None, "action", "selector"))
            hooks = dice.random() < 0.6
            chosen = replace(
                chosen,
                checks=checks,
                catch_up=dice.choice((0, 0.5, 1.5)) * checks,
                leader=leader,
                step_down=bool(leader) and dice.random() < 0.7,
                hooks=hooks,
                workflows=hooks and dice.random() < 0.4,
            )
        if upgraded:
            # An open rollout can gain only what a signal or the annotation gives it.
            return replace(chosen, workflows=False, window=None)
        # The pod that is down in "created" would hold the other zone back for ever.
        if kind != "created" and dice.random() < 0.4:
            chosen = replace(chosen, zones=True, set_delay=dice.choice((0, 0, 1.5)))
        if kind == "waves":
            return replace(chosen, failing_wave=dice.random() < 0.4)
        if kind != "created" and dice.random() < 0.3:
            # Not the last pod, which may be scaled away when a rollout starts.
            names = ("a", "b") if kind == "group" else ("cache",)
            pods = [f"{name}-{ordinal}" for name in names for ordinal in range(replicas - 1)]
            chosen = replace(chosen, only=tuple(sorted(dice.sample(pods, 2))))
        return chosen

    @property
    def has_database(self):
        return bool(self.checks or self.leader or self.hooks)

    @property
    def names(self):
        had = {
            "checks": self.checks,
            f"leader by {self.leader}": self.leader,
            "stepDown": self.step_down,
            "workflow hooks" if self.workflows else "http hooks": self.hooks,
            "zones": self.zones,
            "only": self.only,
            f"{self.window} window": self.window,
            "rollback of waves": self.failing_wave,
        }
        return {name for name, given in had.items() if given}
