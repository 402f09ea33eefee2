"""Reads the recorded histories, most of which the last release wrote."""

from datetime import UTC, datetime, timedelta

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import TimeoutType

from steadyroll.history.kinds import read
from steadyroll.history.payloads import StillEncodedError
from tests.replay import store

NOW = datetime(2040, 1, 1, tzinfo=UTC)


def runs_of(scenario):
    return [list(store.load(path).events) for path in store.files_of(scenario)]


def timeline(runs):
    return read("id", runs, NOW)


def messages(runs, *kinds):
    return [event.message for event in timeline(runs).events if not kinds or event.kind in kinds]


def first(run, attributes):
    field = f"{attributes}_event_attributes"
    return next(getattr(event, field) for event in run if event.HasField(field))


def slowed(run):
    """One second for each event."""
    for event in run:
        event.event_time.FromDatetime(datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=event.event_id))
    return run


@pytest.mark.parametrize(
    ("scenario", "phase", "removed"),
    [
        ("bad_input", "Failed", []),
        ("cancel", "Cancelled", ["cache-1"]),
        ("checkpoint", "Completed", ["cache-0", "cache-1"]),
        ("continue_as_new", "Completed", ["cache-1", "cache-0"]),
        ("groups", "Completed", ["zone-a-0", "zone-b-0"]),
        ("hooks", "Completed", ["cache-0", "cache-1"]),
        ("lease_held", "Failed", []),
        ("lost_removal", "Completed", ["cache-1", "cache-0"]),
        ("restart_signal", "Completed", ["cache-1", "cache-1", "cache-0"]),
        ("signals", "CompletedWithSkips", ["cache-2", "cache-1"]),
        ("takeover", "Completed", ["cache-1", "cache-0"]),
        ("undo", "Completed", ["cache-0"]),
    ],
)
def test_each_pod_goes_and_comes_back_between_the_start_and_the_end(scenario, phase, removed):
    told = timeline(runs_of(scenario)[::-1])
    moves = [(event.kind, event.pod) for event in told.events if event.kind in ("removed", "ready")]
    assert moves == [(kind, pod) for pod in removed for kind in ("removed", "ready")]
    assert (told.events[0].kind, told.events[-1].kind, told.phase) == ("started", "ended", phase)
    assert sum(told.seconds_by_reason.values()) == pytest.approx(
        (told.closed_at - told.started_at).total_seconds(), abs=0.1
    )


@pytest.mark.parametrize(
    ("scenario", "said"),
    [
        ("failure", "Removed, and not seen Ready before the end: cache-1"),
        ("gate", "Blocked (GateFailing): cache-1 stays, since the gate 'errors' returns no series."),
        ("gate", "Stalled (GateTimeout)"),
        ("groups", "Waiting (SetDelay): zone-a soaks for 3s"),
        ("hooks", "hooks.before on cache-0 was cancelled"),
        ("hooks", "hooks.after on cache-0 failed: the pod has no port named undrain"),
        ("hooks", "leader.stepDown on cache-1, in favour of cache-0, completed"),
        ("hooks", "cache-0 is the leader"),
        ("lost_removal", "A request to evict cache-1 got no reply"),
        ("rollback", "Going back to the former revision. cache-1 is still not Ready (CrashLoopBackOff)"),
        ("rollback", "Evicted cache-1, which was not Ready"),
        ("signals", "Add maintenance (duration 2h, pods 0 1)"),
        ("signals", "Paused (BadSignal): A maintenance signal named cache-7"),
        ("takeover", "Created cache-1"),
        ("worker_deployment", "Patched orders-v2: maxUnavailable 50%"),
        ("worker_deployment", "orders-v2 is restarted"),
    ],
)
def test_it_tells_what_mattered(scenario, said):
    assert [each for each in messages(runs_of(scenario)) if each.startswith(said)]


def test_a_decision_that_a_signal_overtook_is_not_told():
    """The worker took in the pause before it acted on the plan that came with it."""
    [run] = runs_of("gate")
    completed = (place for place, event in enumerate(run) if b"GateFailing" in event.SerializeToString())
    signal = next(
        event for event in runs_of("signals")[0] if event.HasField("workflow_execution_signaled_event_attributes")
    )
    place = next(completed)
    task = run[place + 1 : place + 4]
    assert timeline([[*run[: place + 1], *task]]).phase == "Blocked"
    assert timeline([[*run[: place + 1], signal, *task]]).phase == "Rolling"


def test_each_slow_pod_has_a_wait_of_its_own():
    run = slowed(runs_of("lost_removal")[0])
    waits = [each for each in messages([run], "wait") if "WaitingForPod" in each]
    assert waits == [f"Waiting (WaitingForPod): Replacing cache-{n}: waiting until it is Ready." for n in (1, 0)]


def test_a_pod_is_removed_before_the_rollout_waits_for_it():
    told = messages([slowed(runs_of("lost_removal")[0])], "removed", "wait")
    assert told[-2:] == ["Evicted cache-0", "Waiting (WaitingForPod): Replacing cache-0: waiting until it is Ready."]


def test_a_summary_keeps_the_wait_for_a_window():
    waits = timeline([slowed(runs_of("windows")[0])]).events
    assert [each.routine for each in waits if each.reason == "OutsideWindow"] == [False]


def test_a_time_without_a_worker_is_not_blamed_on_a_pod_alone():
    [run] = runs_of("delay")
    assert not messages([run], "worker")
    assert messages([run[:2]], "worker") == ["No worker answered until now"]

    run[1].event_time.seconds -= 600
    retried = first(run, "activity_task_started")
    retried.attempt, retried.last_failure.message = 2, "The worker is stopping."
    absent, back = (each for each in timeline([run]).events if each.kind == "worker")
    assert (absent.message, round(absent.seconds, -1)) == ("No worker answered", 600)
    assert back.message == "A worker took over after an interruption (The worker is stopping)"

    retried.last_failure.timeout_failure_info.timeout_type = TimeoutType.TIMEOUT_TYPE_START_TO_CLOSE
    assert messages([run], "worker") == [absent.message]


def test_an_open_rollout_ends_on_the_wait_that_lasts():
    [run] = runs_of("cancel")
    last = timeline([run[:37]]).events[-1]
    assert last.message == "Waiting (Delay) until now: cache-1 must stay Ready for 1h (the delay)."
    assert last.at + timedelta(seconds=last.seconds) == NOW


def test_runs_that_temporal_no_longer_keeps_are_said_to_be_gone():
    told = timeline(runs_of("continue_as_new")[3:])
    assert (told.events[0].kind, told.input["restart"], told.replaced) == ("gone", True, 2)


def test_a_run_that_has_only_waited_knows_where_the_rollout_stands():
    runs = runs_of("continue_as_new")
    assert timeline([[runs[0][0], runs[-1][0]]]).replaced == 2


def test_only_an_undo_that_went_back_reverts_a_rollout():
    undo, release = timeline(runs_of("undo")), timeline(runs_of("signals"))
    assert undo.going_back
    assert not release.going_back
    assert undo.reverts(release.but(rolled_to=undo.went_back_from))
    assert not undo.reverts(release.but(rolled_to=frozenset({"another"})))
    assert not undo.reverts(timeline(runs_of("cancel")))
    assert not timeline(runs_of("restart_signal")).rolled_to
    assert not undo.but(going_back=False, went_back_from=frozenset()).reverts(release)


@pytest.mark.parametrize("data", [b"\xff", b"NaN", b'"\\ud800"', b"[" * 10_000, b'{"reason": 7}', b"[[], {}]"])
def test_whatever_people_sent_can_be_read(data):
    [run] = runs_of("signals")
    payload = Payload(metadata={"encoding": b"json/plain"}, data=data)
    started = first(run, "workflow_execution_started")
    started.identity = "temporal-cli:oncall@laptop"
    for place in (started.memo.fields["by"], started.input.payloads[0]):
        place.CopyFrom(payload)
    first(run, "workflow_execution_signaled").input.payloads[0].CopyFrom(payload)
    told = timeline([run])
    assert told.started_by == "temporal-cli:oncall@laptop"
    assert '"message":"Pause' in told.model_dump_json()


def test_a_history_that_needs_a_codec_is_not_taken_for_an_empty_one():
    [run] = runs_of("delay")
    first(run, "activity_task_completed").result.payloads[0].metadata["encoding"] = b"binary/encrypted"
    with pytest.raises(StillEncodedError):
        timeline([run])
