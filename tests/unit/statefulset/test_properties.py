"""What holds for any cluster. Judged from the pods, by rules that are written again here."""

from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from steadyroll.model.progress import Phase
from steadyroll.statefulset.activity_types import Decision
from steadyroll.statefulset.snapshot import Strategy
from tests.unit.statefulset.world import CRASHING, MISSING, World, new, old, zone

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)

WELL = [old(), old(), old(), new()]
UNWELL = [old(ready=False), old(**CRASHING), new(**CRASHING), old(terminating=True), MISSING]


@st.composite
def worlds(draw, pods=(*WELL * 3, *UNWELL)):
    sets = [
        zone(
            name,
            *draw(st.lists(st.sampled_from(pods), max_size=6)),
            ordered=draw(st.booleans()),
            strategy=Strategy(draw(st.sampled_from(["OnDelete", "RollingUpdate"]))),
            min_ready=timedelta(seconds=draw(st.sampled_from([0, 7]))),
        )
        for name in "abc"[: draw(st.integers(1, 3))]
    ]
    names = [f"{sts.name}-{ordinal}" for sts, _ in sets for ordinal in sts.ordinals]
    return World(
        *sets,
        maxUnavailable=draw(st.integers(1, 4)),
        delay=draw(st.sampled_from([0, 30])),
        order=draw(st.sampled_from(["ascending", "descending"])),
        maintenance=draw(st.lists(st.sampled_from(names), max_size=2)) if names else [],
    )


def down(world, set_name):
    names = (f"{set_name}-{ordinal}" for ordinal in world.sets[set_name].ordinals)
    return {name for name in names if not ((pod := world.pods.get(name)) and pod.ready and not pod.terminating)}


@quick
@given(worlds(), st.data())
def test_no_step_breaks_a_rule_whatever_the_pods_do(world, data):
    spec = world.state.spec
    marked, ready_at, removed_at = set(spec.maintenance), {}, {}
    for _ in range(12):
        before = dict(world.pods)
        was_down = {name: down(world, name) for name in world.sets}
        going = world.removes()
        for name in going:
            pod, (set_name, _, ordinal) = before[name], name.partition("-")
            assert name not in marked
            assert (pod.revision, pod.terminating) == ("v1", False)
            if world.sets[set_name].ordered:
                assert all(int(other[2:]) >= int(ordinal) for other in was_down[set_name] - marked)
            if not pod.ready:
                assert pod.trouble
                continue
            warming = {other for other, at in ready_at.items() if world.now < at + spec.delay}
            spent = (was_down[set_name] | set(going) | warming) - marked
            assert len(spent) <= spec.max_unavailable
            assert all(other.startswith(set_name) for other in warming.union(*was_down.values()))
            assert world.now >= removed_at.get(set_name, world.now - spec.delay) + spec.delay
            removed_at[set_name] = world.now
        world.passes(data.draw(st.sampled_from([0, 1, 29, 31])))
        for name in [name for name in world.removed if world.pods[name].terminating]:
            if data.draw(st.booleans()):
                world.comes_back(name)
                ready_at[name] = world.now


@quick
@given(worlds(pods=WELL))
def test_a_healthy_group_ends_with_each_outdated_pod_replaced_once(world):
    outdated = {name for name, pod in world.pods.items() if pod.revision == "v1"}
    marked = set(world.state.spec.maintenance)
    world.rolls()
    assert sorted(world.removed) == sorted(outdated - marked)
    assert set(world.progress.skipped) == outdated & marked
    ends = {Phase.DEFERRED, Phase.COMPLETED_WITH_SKIPS} if outdated & marked else {Phase.COMPLETED}
    assert world.progress.phase in ends


@quick
@given(worlds(), st.sampled_from([World.pause, World.cancel]))
def test_a_stopped_rollout_removes_and_edits_nothing(world, stop):
    world.removes()
    stop(world)
    edits, removed = [change for change in world.patches if change.kind == "edit"], list(world.removed)
    world.rolls()
    assert (world.removed, [change for change in world.patches if change.kind == "edit"]) == (removed, edits)
    assert world.progress.phase in (Phase.PAUSED, Phase.CANCELLED)


@quick
@given(worlds())
def test_a_plan_is_pure_and_survives_the_wire(world):
    world.removes()
    decision = world.plan()
    assert world.plan() == decision
    assert Decision.model_validate_json(decision.model_dump_json()) == decision
