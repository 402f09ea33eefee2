"""A schedule: a cluster, a rollout's input, and what happens to them when. It follows from a seed, and shrinks."""

import random
import time
from dataclasses import dataclass, fields, replace

from tests.faults.simulation.objects import CHURNING
from tests.faults.simulation.scheduler import ZONES
from tests.support.story import EVERY

# Moves are made only this long.
HORIZON = 30


def _short(value):
    given = [each.name for each in fields(value) if getattr(value, each.name) != each.default]
    return f"{type(value).__name__}({', '.join(f'{name}={getattr(value, name)!r}' for name in given)})"


@dataclass(frozen=True)
class Setup:
    """Each default is the simplest choice. The sets are `a`, `b` and `c`, and several make the group `g`."""

    sets: int = 1
    replicas: int = 3
    ordered: bool = False
    takeover: bool = False
    # Only with `takeover`.
    partition: int = 0
    min_ready: int = 0
    # The sets' `whenScaled`, if they have claims.
    claims: str | None = None
    disruption_budget: int = 0
    # The image whose pods admission refuses from the start, or EVERY.
    refused: str | None = None
    # Whether the worker has the right to create pods, and so to try a replacement in a dry run.
    may_create: bool = True
    boot: float = 1
    stop: float = 0.2
    controller_lag: float = 0.02
    watch_lag: float = 0.01
    workers: int = 1
    # In workflow tasks.
    continue_after: int = 1000
    # How the rollout comes by its work: "template", "images" or "restart".
    work: str = "template"
    image: str = "v2"
    budget: int = 1
    delay: float = 0
    removal: str = "evict"
    order: str = "descending"
    on_stall: str = "wait"
    ready_timeout: float = 12
    checkpoint: int = 0
    maintenance: tuple[str, ...] = ()
    # Pods whose node is down from the start.
    sick: tuple[str, ...] = ()
    # What the annotation has. A leader is found by an "action" or a "selector".
    checks: bool = False
    leader: str | None = None
    step_down: bool = False
    hooks: bool = False
    # For how long a new member fails its check after it is Ready.
    catch_up: float = 0
    # How long the action that finds the leader takes.
    leader_answers_in: float = 0
    # How many zones each set is spread over, by ordinal. With none there is no `zoneLabel`.
    zones: int = 0
    # Whether the "pods" have the label too, or only the "nodes".
    zones_from: str = "pods"
    may_read_nodes: bool = True
    # Pods whose node lacks the label.
    unlabelled: tuple[str, ...] = ()
    # For how long a new pod has no node, and whether every other one then lands in a zone picked at random.
    scheduling: float = 0
    roaming: bool = False
    set_delay: float = 0
    pause_after_zone: bool = False
    last: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    # Whether the rollouts that moves start have `only` too.
    only_again: bool = False
    # The minutes of the clock at which each opens and closes, and the second at which the rollout starts.
    windows: tuple[tuple[int, int], ...] = ()
    starts_at: float = 0
    # Whether `zoneLabel`, `windows` and the like are in the annotation, and not in the input.
    annotated: bool = False
    # Whether the workers run the last release until the move "upgrade".
    released: bool = False
    # In waves, the one that it is a target of.
    wave: int = 0
    # Whether people leave a waiting rollout alone for long enough that it comes to rest.
    left_alone: bool = False

    @property
    def at_first(self):
        """Without what the release does not know. People add that after the upgrade."""
        if not self.released:
            return self
        return replace(self, checks=False, leader=None, hooks=False, only=(), windows=())

    __repr__ = _short


@dataclass(frozen=True)
class Move:
    """`do` happens `after` seconds from the `nth` time that the point `at` is reached.

    The points of a removal are, in order: plan, begin, read, record, confirm, remove, report. The others are start,
    look (a wait lists pods), decide (a wait returns), the writes lease, patch and create, call (a hook or a
    step-down is sent), and quiet (the rollout has said nothing new for 35 s). The parent of waves has start, child,
    soak, approval and undo, and the plan, remove and call of all its clusters.
    """

    do: str
    arg: object = None
    at: str = "start"
    nth: int = 1
    after: float = 0

    __repr__ = _short


@dataclass(frozen=True)
class Waves:
    # The other clusters.
    others: tuple["Schedule", ...]
    soak: float = 0
    # Each wave but the first.
    approve: bool = False
    # Only if every target has `images`.
    rollback: bool = False
    allow_skips: bool = False
    # What happens to the parent and its workers.
    moves: tuple[Move, ...] = ()

    __repr__ = _short


@dataclass(frozen=True)
class Schedule:
    setup: Setup
    moves: tuple[Move, ...]
    # For latencies, and for which worker takes a task.
    seed: int = 0
    waves: Waves | None = None

    __repr__ = _short


REQUEST_FAULTS = (
    *("lose_request", "lose_reply", "land_late", "slow_request", "slow_reply"),
    *("retry", "repeat", "throttle"),
)
# Those that are not of one request.
FAULTS = ("crash", "freeze", "api_down", "temporal_down", "stale_pods", "stale_sets")
_REQUESTS = ("read", "record", *["remove"] * 8, "look", "lease", "patch", "create")
_POINTS = (*_REQUESTS, "plan", "begin", "confirm", "report", "decide", "start", "start")


def generate(seed):
    """Each feature is drawn by itself, so every combination occurs."""
    rng = random.Random(seed)
    return _waves(rng, seed) if rng.random() < 0.15 else _cluster(rng, seed)


def _cluster(rng, seed):
    restricted, setup = rng.random() < 0.55, _setup(rng)
    setup = _restricted(rng, setup) if restricted else setup
    moves = [move for _ in range(rng.randint(1, 3)) for move in _incident(rng, setup)]
    if setup.partition or rng.random() < 0.4:
        moves += _upset(rng, setup)
    if rng.random() < 0.45:
        setup = _database(rng, setup)
        moves += _database_incident(rng, setup)
    if restricted:
        # Only without faults can a rollout be held to going on at once.
        if rng.random() < 0.25:
            moves = [move for move in moves if move.do not in (*REQUEST_FAULTS, *FAULTS)]
        moves += _restricted_moves(rng, setup)
    if rng.random() < 0.15:
        setup, hold = _long_wait(rng, setup)
        moves += hold
    # `zoneLabel` is not added midway: the auditor takes a set's zones to hold from the start.
    if not setup.zones and rng.random() < 0.35:
        setup = replace(setup, released=True)
        moves.append(_upgrade(rng, moves))
    return Schedule(setup, tuple(moves), seed)


def _long_wait(rng, setup):
    """Something that holds the rollout, a fault once it is quiet, and what ends the wait."""
    pod = _pod(rng, setup.sets, setup.replicas)
    changes, (hold, arg), release = rng.choice(
        (
            ({}, ("pause", None), "resume"),
            ({}, ("brake", pod[0]), "unbrake"),
            ({}, ("sicken", pod), "heal"),
            ({"disruption_budget": 1, "budget": 2, "removal": "evict"}, ("sicken", pod), "heal"),
            # The pod is in flight all the while, so the rollout must not rest.
            ({"stop": 2, "ready_timeout": 60}, ("sicken_next", None), "heal_all"),
        )
    )
    moves = [Move(hold, arg, "start" if hold == "sicken" else "remove")]
    if rng.random() < 0.7:
        moves.append(Move(rng.choice(("crash", "crash", *FAULTS)), rng.choice((0.5, 4, 28)), "quiet"))
    if rng.random() < 0.3:
        moves += [Move(do, each, "quiet", after=1) for do, each in _deed(rng, setup)]
    return replace(setup, left_alone=True, **changes), [*moves, Move(release, arg, "quiet", after=rng.choice((2, 14)))]


def _upgrade(rng, moves):
    """Often amid the faults, and otherwise at any step."""
    at = rng.choice(("plan", "begin", "read", "confirm", "remove", "remove", "report", "decide", "decide", "lease"))
    point = (at, rng.randint(1, 6) if at == "decide" else rng.choice((1, 1, 2)))
    amid = [(move.at, move.nth) for move in moves if move.at != "call"]
    at, nth = rng.choice((point, rng.choice(amid or [point])))
    return Move("upgrade", rng.choice((0, 0, 2, 10)), at, nth, rng.choice((0, 0, 0.01, 0.5, 3)))


def _waves(rng, seed):
    numbers = rng.choice(((0, 1), (0, 1), (0, 1), (0, 1, 1), (0, 0, 1), (0, 1, 2)))
    rollback = rng.random() < 0.5
    first, *others = (
        _target(rng, seed * 4 + index, wave, rollback, is_last=index == len(numbers) - 1)
        for index, wave in enumerate(numbers)
    )
    waves = Waves(
        tuple(others),
        soak=rng.choice((0, 5, 20, 45)),
        approve=rng.random() < 0.5,
        rollback=rollback,
        allow_skips=rng.random() < 0.7,
        moves=tuple(move for _ in range(rng.randint(0, 3)) for move in _to_the_parent(rng)),
    )
    return replace(first, seed=seed, waves=waves)


def _target(rng, seed, wave, rollback, *, is_last):
    target = _cluster(rng, seed)
    setup, moves = replace(target.setup, wave=wave, work="images" if rollback else target.setup.work), target.moves
    # Otherwise few rollouts would get past the first wave.
    if not is_last and rng.random() < 0.8:
        setup = replace(setup, image="v2", on_stall="wait")
        moves = tuple(move for move in moves if move.do not in ("cancel", "terminate", "start"))
    elif rollback and rng.random() < 0.6:
        setup = replace(setup, image="bad", on_stall=rng.choice(("fail", "rollback")))
    return replace(target, setup=setup, moves=moves)


def _to_the_parent(rng):
    at = rng.choice(("plan", "remove", "remove", "remove", "call", "child", "child", "soak", "approval", "undo"))
    nth = rng.randint(1, 6) if at in _REQUESTS or at in ("plan", "call") else rng.randint(1, 3) if at == "child" else 1
    after, seconds = rng.choice((0, 0, 0.3, 2)), rng.choice((0.5, 4, 15, 28))
    deeds = (
        *[[("pause", None), ("resume", None)]] * 4,
        [("pause", None), ("resume", None), ("pause", None)],
        [("pause", ["no sense"])],
        [("pause", None), ("cancel", None)],
        [("cancel", None)],
        [("terminate", None)],
        *[[("approve", rng.randint(1, 3))]] * 2,
        [],
    )
    if rng.random() < 0.4:
        yield Move(rng.choice(("crash", "freeze")), seconds, at, nth, after)
    for do, arg in rng.choice(deeds):
        yield Move(do, arg, at, nth, round(after, 2))
        after += rng.choice((0.01, 1, 6, 20))


def _restricted(rng, setup):
    def one(*choices):
        return rng.choice(choices)

    def pods(*counts):
        return tuple(sorted({_pod(rng, setup.sets, setup.replicas) for _ in range(one(*counts))}))

    features = one(*["zones"] * 4, "only", "windows", "zones only", "zones windows", "zones only windows")
    if "zones" in features:
        setup = replace(setup, replicas=one(4, 5, 6) if setup.sets == 1 else one(3, 4) if setup.sets == 2 else 2)
        setup = replace(
            setup,
            zones=one(2, 2, 3),
            zones_from=one("pods", "nodes"),
            may_read_nodes=one(*[True] * 11, False),
            unlabelled=pods(0, 0, 0, 0, 1, 1, 2, 20),
            scheduling=one(0, 0.5, 0.5, 4),
            roaming=one(False, False, True),
            budget=one(1, 2, 2, 3, 3),
        )
    if "only" in features:
        setup = replace(setup, only=pods(1, 2, 3, 4), only_again=one(False, True))
    if "windows" in features:
        # One that closes midway, one that has yet to open, and the same with the next one hours away.
        windows = one(((0, 1), (2, 3), (4, 600)), ((0, 1), (2, 600)), ((1, 600),), ((0, 1), (300, 600)), ((300, 600),))
        setup = replace(setup, windows=windows, starts_at=round(60 - one(0.2, 1, 3, 8, 20) * rng.uniform(0.5, 1.5), 2))
    return replace(
        setup,
        set_delay=one(0, 0, 4, 9),
        pause_after_zone=one(False, False, False, True),
        last=pods(0, 0, 0, 1, 2),
        annotated=one(False, True),
    )


def _restricted_moves(rng, setup):
    for _ in range(rng.randint(0, 3) if setup.zones else 0):
        pod = _pod(rng, setup.sets, setup.replicas)
        relocate = ("relocate", (pod, rng.choice((*ZONES, *ZONES, None))))
        cordon, evict = ("cordon", (pod, rng.choice((3, 11, 28)))), ("evict", pod)
        at, nth = rng.choice((("start", 1), (rng.choice(("plan", "read", "remove", "decide")), rng.randint(1, 3))))
        after = rng.choice((0, 0, 0.3, 2, 6))
        for do, arg in rng.choice(
            (
                [relocate],
                [cordon],
                [relocate, evict],
                [cordon, evict],
                [cordon, relocate, evict],
                [("add_maintenance", pod), cordon, evict],
            )
        ):
            yield Move(do, arg, at, nth, after)
    if setup.windows and rng.random() < 0.3:
        yield Move("lift_windows", after=round(rng.uniform(0, 25), 2))


def _database(rng, setup):
    leader = rng.choice((None, "action", "action", "selector"))
    return replace(
        setup,
        checks=rng.random() < 0.7,
        leader=leader,
        step_down=bool(leader) and rng.random() < 0.8,
        hooks=rng.random() < 0.7,
        catch_up=rng.choice((0, 3)),
    )


def _database_incident(rng, setup):
    """A fault at one step of a pod's turn, and what people and the members do around it."""
    nth, seconds = rng.randint(1, 6), rng.choice((0.5, 4, 15, 28))
    faults = [("crash", 0.5), ("freeze", seconds), ("api_down", seconds), ("temporal_down", seconds)]
    yield Move(*rng.choice([*faults, *((fault, seconds) for fault in REQUEST_FAULTS[:5])]), "call", nth)
    for later, (do, arg) in enumerate(_deed(rng, setup)):
        yield Move(do, arg, "call", nth, round(rng.choice((0, 0.3)) + later * rng.choice((0.5, 6)), 2))
    for _ in range(rng.randint(0, 2)):
        lag = ("lag", (_pod(rng, setup.sets, setup.replicas), seconds))
        do, arg = rng.choice((("elect", None), lag, ("ignore", (rng.choice(("resign", "drain", "undrain")), seconds))))
        yield Move(do, arg, rng.choice(("decide", "plan", "call")), rng.randint(1, 5))


def _pod(rng, sets, replicas):
    return f"{rng.choice('abc'[:sets])}-{rng.randrange(replicas)}"


def _setup(rng):
    def one(*choices):
        return rng.choice(choices)

    sets = one(1, 1, 1, 1, 2, 2, 3)
    replicas = one(3, 3, 4, 5) if sets == 1 else one(2, 2, 3) if sets == 2 else 2
    takeover, marked = one(False, False, True), one((), (), (_pod(rng, sets, replicas),))
    partition = one(0, rng.randrange(1, replicas)) if takeover else 0
    # A partition is there to try a release that may be bad.
    image = one(*["v2"] * (3 if partition else 8), "bad", "bad", CHURNING)
    return Setup(
        sets=sets,
        replicas=replicas,
        ordered=one(False, True),
        takeover=takeover,
        partition=partition,
        min_ready=one(0, 0, 0, 2),
        claims=one(None, None, "Retain", "Delete"),
        disruption_budget=one(0, 0, 0, 1, 2),
        refused=one(*[None] * 14, image, EVERY),
        may_create=one(True, True, True, False),
        boot=one(0.3, 1, 3),
        stop=one(0.05, 0.2, 2),
        controller_lag=one(0.02, 0.02, 0.7),
        watch_lag=one(0.01, 0.01, 0.5, 2),
        workers=one(1, 2),
        continue_after=one(1000, 1000, 6, 15),
        work=one("images" if partition else "template", "images", "images" if takeover else "template", "restart"),
        image=image,
        budget=one(1, 1, 2, 3),
        delay=one(0, 0, 2, 5),
        removal=one("evict", "evict", "delete"),
        order=one("descending", "descending", "ascending"),
        on_stall=one("wait", "rollback", "rollback", "fail"),
        checkpoint=one(0, 0, 0, 0, 0, 1),
        maintenance=marked,
        sick=one((), marked),
    )


def _incident(rng, setup):
    """A fault, and what people and the cluster do around it. Faults that come alone break little."""
    creates = setup.ordered and setup.sick
    at = rng.choice([point for point in _POINTS if creates or point != "create"])
    nth = 1 if at == "start" else rng.randint(1, 8) if at == "decide" else rng.choice((1, 1, 1, 2, 2, 3))
    after = round(rng.uniform(0, 12), 2) if at == "start" else 0
    seconds = rng.choice((0.5, 2.5, 4, 8, 15, 28))
    faults = [("crash", rng.choice((0.5, 4))), ("freeze", seconds), ("freeze", rng.choice((seconds, 50)))]
    faults += [(rng.choice(("api_down", "temporal_down", "stale_pods", "stale_sets")), seconds)] * 2
    if at in _REQUESTS:
        faults += [(fault, seconds) for fault in (*REQUEST_FAULTS, *["land_late"] * 4)]
    if at == "plan":
        faults += [("slow_request", seconds)] * 3
    yield Move(*rng.choice(faults), at, nth, after)
    for _ in range(rng.randint(1, 4)):
        after = round(after + rng.choice((0, 0, 0.02, 0.3, 1, 4)), 2)
        for later, (do, arg) in enumerate(_deed(rng, setup)):
            yield Move(do, arg, at, nth, round(after + later * rng.choice((0.01, 1, 6)), 2))


def _upset(rng, setup):
    """What the cluster does while the first pods are being replaced. At other times most of it is harmless."""
    name, replicas = rng.choice("aabc"[: setup.sets + 1]), setup.replicas
    choices = [
        [("scale", (name, replicas - 1)), ("scale", (name, replicas))],
        [("scale", (name, replicas - 1))],
        [("scale", (name, replicas + 1))],
        [("refuse", EVERY), ("admit", None)],
        *[[("evict", f"{name}-0")]] * (8 if setup.partition else 1),
    ]
    if setup.sets > 1:
        choices += [[(how, name), ("create_set", name)] for how in ("orphan_set", "delete_set")]
    nth, after = rng.choice((1, 1, 2)), rng.choice((0.1, setup.stop + setup.boot, setup.stop + setup.boot + 1))
    for do, arg in rng.choice(choices):
        yield Move(do, arg, "remove", nth, round(after, 2))
        after += rng.choice((0.5, 1.5, 4, 10, 25))


def _deed(rng, setup):
    pod = _pod(rng, setup.sets, setup.replicas)
    marked = rng.choice(setup.maintenance or (pod,))
    return rng.choice(
        (
            [("pause", None)],
            [("pause", None), ("resume", None)],
            [("brake", pod[0]), ("unbrake", pod[0])][: rng.randint(1, 2)],
            [("add_maintenance", pod)],
            [("add_maintenance", pod), ("remove_maintenance", pod)],
            [("add_maintenance", pod), ("sicken", pod)],
            [("annotate_maintenance", pod)],
            [("remove_maintenance", marked)],
            [("heal", marked), ("remove_maintenance", marked)],
            [("set_budget", rng.randint(1, 3))],
            [("set_delay", rng.choice((0, 3, 8)))],
            [("cancel", None), ("start", None)],
            [("terminate", None), ("start", rng.choice((None, None, "undo", "release")))],
            [("terminate", None), ("start", None)],
            [("reset", rng.randint(0, 12))],
            [("reset", rng.randint(0, 4))],
            [("start", None)],
            [("evict", pod)],
            [("evict", pod)],
            [("flap", pod)],
            [("sicken", pod), ("heal", pod)][: rng.randint(1, 2)],
            [("scale", (pod[0], rng.randint(1, setup.replicas + 2)))],
            [("scale", (pod[0], setup.replicas - 1)), ("scale", (pod[0], setup.replicas))][: rng.randint(1, 2)],
            [("edit", (pod[0], rng.choice(("v1", "v3", "v3", "v3", "bad2", CHURNING))))],
            [("refuse", rng.choice((EVERY, setup.image))), ("admit", None)][: rng.randint(1, 2)],
            [(rng.choice(("orphan_set", "delete_set")), pod[0]), ("create_set", pod[0])][: rng.randint(1, 2)]
            if setup.sets > 1 or rng.random() < 0.3
            else [("evict", f"{pod[0]}-0")],
            [("delete_claim", pod)] if setup.claims else [("flap", pod)],
            [("revert_strategy", pod[0])] if setup.takeover else [("evict", pod)],
        )
    )


def shrink(schedule, fails, seconds=20):
    """A schedule that still `fails`, and is as simple as it can be made in that much CPU time."""
    end = time.process_time() + seconds
    while simpler := next((each for each in _simpler(schedule) if time.process_time() < end and fails(each)), None):
        schedule = simpler
    return schedule


def _simpler(schedule):
    setup, moves, waves = schedule.setup, schedule.moves, schedule.waves
    if waves:
        yield from (replace(schedule, waves=None), *waves.others)
        yield from (replace(schedule, waves=each) for each in _simpler_waves(waves))
    for index in range(len(moves)):
        yield replace(schedule, moves=moves[:index] + moves[index + 1 :])
    for each in fields(setup):
        if getattr(setup, each.name) != each.default:
            yield replace(schedule, setup=replace(setup, **{each.name: each.default}))
    for index, move in enumerate(moves):
        if move.nth > 1:
            yield replace(schedule, moves=(*moves[:index], replace(move, nth=1), *moves[index + 1 :]))


def _simpler_waves(waves):
    for name in ("others", "moves"):
        items = getattr(waves, name)
        yield from (replace(waves, **{name: items[:index] + items[index + 1 :]}) for index in range(len(items)))
    for each in fields(waves)[1:]:
        if getattr(waves, each.name) != each.default:
            yield replace(waves, **{each.name: each.default})
    for index, other in enumerate(waves.others):
        for simpler in _simpler(other):
            yield replace(waves, others=(*waves.others[:index], simpler, *waves.others[index + 1 :]))
