"""What a seed stands for. A seed fixes what is done and in which order; real servers decide the rest."""

import random
from dataclasses import dataclass, field, replace
from itertools import groupby

from tests.faults.chaos.features import Features

KINDS = ("plain", "group", "takeover", "created", "rollback", "partition", "churn", "versions", "waves")
# Seeds take these in turn. The first two kinds meet the most upsets.
_TURNS = (*KINDS, "plain", "group", "waves", "plain")
# The release has no waves, and its rollbacks broke promises below a partition and with pods that keep failing.
_IN_AN_UPGRADE = {"waves": "takeover", "partition": "group", "churn": "plain"}

# The first are about a removal itself, where most can go wrong.
REQUEST_FAULTS = {
    "lost reply to a removal": 4,
    "delayed removal": 4,
    "lost reply to a write": 2,
    "delayed write": 1,
    "429": 1,
    "500": 1,
    "HTML 502": 1,
    "cut watch": 1,
    "expired watch": 1,
    "silent watch": 1,
    "no connection": 1,
}
HOOK_FAULTS = ("lost reply to a hook", "delayed hook")
WORKER_FAULTS = ("killed worker", "frozen worker")
SERVER_FAULTS = ("Temporal restart", "API server restart")

_ANYWHERE = ("pause", "terminate", "terminate, start paused", "cancel", "reset")
_UPSETS = ("unready pod", "outside eviction", "scaling", "refused pods")
# What is listed twice is chosen twice as often.
DOINGS = {
    "plain": (*_ANYWHERE, "maintenance", "template change", *_UPSETS * 2),
    "group": (*_ANYWHERE, "maintenance", "template change", *(*_UPSETS, "deleted set") * 2),
    "takeover": (*_ANYWHERE, "maintenance", "template change"),
    "created": (*_ANYWHERE, "template change"),
    "rollback": _ANYWHERE,
    "partition": _ANYWHERE,
    "churn": _ANYWHERE,
    "versions": (*_ANYWHERE, "new version"),
    "waves": ("pause", "pause", "terminate", "cancel", "cancel", "unready pod", "outside eviction", "scaling"),
}
# These come on top, in the kinds that have features and no rollback.
FEATURE_DOINGS = ("lagging member", "new leader", "closed window")
# Each lasts until the rollout rests, which it must not with a stuck pod.
LONG_WAITS = ("long pause", "spent disruption budget", "long unready pod", "stuck pod")

# These roll a bad image. In the second a drain puts it below the partition; in the third its pods keep failing.
ROLLBACKS = ("rollback", "partition", "churn")

# A request is assumed to land within 30 s of its last check. One may be both frozen and delayed.
LONGEST_FREEZE = 12
LONGEST_DELAY = 13
# A `before` that outlasts its timeout of 10 s may overtake `after`.
LONGEST_HOOK_DELAY = 3


@dataclass(frozen=True)
class Incident:
    """Once `after` pods have gone, the fault is set. When it has hit, a person acts while it still lasts."""

    after: int
    fault: str
    seconds: float
    doings: tuple[str, ...]


@dataclass(frozen=True)
class Schedule:
    seed: int
    kind: str
    replicas: int
    budget: int
    delay: float
    removal: str
    policy: str
    incidents: tuple[Incident, ...]
    # The `maxUnavailable` of each set's PodDisruptionBudget, if it has one.
    disruption_budget: int = 0
    features: Features = field(default_factory=Features)
    # It begins on the released workers. Its incidents and its features come once they are upgraded.
    upgraded: bool = False

    @classmethod
    def of(cls, seed):
        dice, kind = random.Random(seed), _TURNS[seed % len(_TURNS)]
        kind = _IN_AN_UPGRADE.get(kind, kind) if (upgraded := _is_upgraded(seed)) else kind
        incidents = tuple(
            Incident(
                after,
                dice.choices(list(REQUEST_FAULTS), list(REQUEST_FAULTS.values()))[0],
                round(dice.uniform(1, 4) if dice.random() < 0.8 else dice.uniform(9, LONGEST_DELAY), 1),
                tuple(dice.choices(DOINGS[kind], k=dice.choice((0, 1, 1, 1, 2, 2)))),
            )
            for after in sorted(dice.choices(range(3), k=dice.choice((1, 1, 1, 2, 2, 3))))
        )
        replicas = dice.choice((2, 2, 3)) if kind in ("group", "waves") else 4
        features = Features.of(kind, replicas, dice, upgraded=upgraded)
        schedule = cls(
            seed,
            kind,
            replicas,
            budget=min(dice.choice((1, 1, 2)), replicas - 1),
            delay=dice.choice((0, 1, 2, 3)),
            removal=dice.choice(("evict", "delete")),
            policy="OrderedReady" if kind == "created" or dice.random() < 0.25 else "Parallel",
            incidents=tuple(_with_features(each, kind, features, dice) for each in incidents),
            disruption_budget=dice.choice((0, 1, 2)) if kind in ("plain", "group", "takeover", "waves") else 0,
            features=features,
            upgraded=upgraded,
        )
        return _with_long_wait(schedule, dice)

    @property
    def feature_names(self):
        doings = {doing for incident in self.incidents for doing in incident.doings}
        more = {name: name in doings for name in ("closed window", "stuck pod")}
        more["long wait"] = doings & set(LONG_WAITS) - {"stuck pod"}
        more |= {"waves": self.kind == "waves", "upgrade": self.upgraded}
        return self.features.names | {name for name, given in more.items() if given}


def _is_upgraded(seed):
    """Twenty in a row of each hundred, so that they make a batch."""
    return seed % 100 >= 80


def _with_long_wait(schedule, dice):
    """It comes first, so that nothing else holds the rollout up."""
    if schedule.kind not in ("plain", "group", "takeover", "waves") or dice.random() >= 0.2:
        return schedule
    doing = dice.choice(LONG_WAITS)
    incidents = (Incident(0, "delayed removal", 1, (doing,)), *schedule.incidents)
    return replace(schedule, incidents=incidents, removal="evict" if "budget" in doing else schedule.removal)


def _with_features(incident, kind, features, dice):
    if features.hooks and not features.workflows and dice.random() < 0.35:
        incident = replace(incident, fault=dice.choice(HOOK_FAULTS), seconds=min(incident.seconds, LONGEST_HOOK_DELAY))
    doings = incident.doings
    if features.failing_wave:
        # A second rollout in waves does not undo what the first has written.
        doings = tuple("pause" if each in ("terminate", "cancel") else each for each in doings)
    if kind in ("plain", "group", "takeover", "created", "waves") and dice.random() < 0.5:
        fits = (features.checks, features.leader, kind != "waves")
        if choices := [doing for doing, fit in zip(FEATURE_DOINGS, fits, strict=True) if fit]:
            doings = (dice.choice(choices), *doings[:1]) if dice.random() < 0.5 else (*doings[:1], dice.choice(choices))
    return replace(incident, doings=doings)


@dataclass(frozen=True)
class Blow:
    """A fault of a process, which all open schedules feel. It comes `wait` seconds after the one before."""

    wait: float
    fault: str
    seconds: float


@dataclass(frozen=True)
class Batch:
    """Schedules that start together."""

    schedules: tuple[Schedule, ...]
    blows: tuple[Blow, ...]

    @property
    def upgrades(self):
        return self.schedules[0].upgraded

    @classmethod
    def all_of(cls, seeds, size, *, servers):
        """The schedules of a batch begin on the same workers."""
        rows = [list(row) for _, row in groupby(seeds, _is_upgraded)]
        return [
            cls.of(row[first : first + size], servers=servers) for row in rows for first in range(0, len(row), size)
        ]

    @classmethod
    def of(cls, seeds, *, servers):
        """Its blows are each fault of a worker, one more, and with `servers` a restart."""
        dice = random.Random(f"batch {seeds[0]}")
        faults = [*WORKER_FAULTS, dice.choice(WORKER_FAULTS), dice.choice(SERVER_FAULTS)]
        dice.shuffle(faults)
        longest = {"frozen worker": LONGEST_FREEZE}
        blows = [
            Blow(round(dice.uniform(0, 3), 1), each, round(dice.uniform(0, longest.get(each, 2)), 1)) for each in faults
        ]
        return cls(tuple(map(Schedule.of, seeds)), tuple(b for b in blows if servers or b.fault in WORKER_FAULTS))
