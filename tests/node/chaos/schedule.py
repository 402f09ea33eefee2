"""The faults of one rollout, from a seed."""

import random
from dataclasses import dataclass

from tests.node.databases.database import MEMBERS

KILL = "worker killed"
FREEZE = "worker frozen briefly"
LONG_FREEZE = "worker frozen past its heartbeat timeout"
TO_NEXT = "leader moved onto the pod that is next"
TO_ANOTHER = "leader moved onto another follower"
FAULTS = (KILL, FREEZE, LONG_FREEZE, TO_NEXT, TO_ANOTHER)

# How long a worker is away. A long freeze also outlasts the 10 s for which the checks' answers count.
SECONDS = {KILL: (0, 2), FREEZE: (0.3, 2.5), LONG_FREEZE: (11, 15)}

REMOVING, REMOVED, SERVES = "is about to go", "has gone", "serves again"
# The longest wait from each moment to its fault. A member that serves again passes its check within 2 s.
LAG = {REMOVING: 0, REMOVED: 5, SERVES: 2}


@dataclass(frozen=True)
class Fault:
    """It comes `lag` seconds after the `turn`th pod, from 1, has reached `moment`."""

    turn: int
    moment: str
    lag: float
    kind: str
    seconds: float
    # Chooses among followers.
    pick: int

    def __str__(self):
        lasting = f" for {self.seconds} s" if self.kind in SECONDS else ""
        return f"{self.lag} s after pod {self.turn} of {MEMBERS} {self.moment}: {self.kind}{lasting}"


def faults_of(seed):
    """Every kind once, and one of them twice."""
    dice, faults = random.Random(seed), []
    for kind in (*FAULTS, dice.choice(FAULTS)):
        # The rollout ends soon after its last pod serves, and once its last turn has begun no pod is next.
        turns = MEMBERS - (kind == TO_NEXT)
        moments = [(turn, moment) for turn in range(1, turns + 1) for moment in LAG]
        turn, moment = dice.choice(moments[:-1])
        lag, seconds = dice.uniform(0, LAG[moment]), dice.uniform(*SECONDS.get(kind, (0, 0)))
        faults.append(Fault(turn, moment, round(lag, 1), kind, round(seconds, 1), dice.randrange(MEMBERS - 1)))
    return faults
