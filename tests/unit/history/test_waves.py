import pytest

from tests.unit.history.test_reading import messages, runs_of, timeline


@pytest.mark.parametrize(("wave", "told"), [(2, "Approve wave 2"), (3, "Approval of wave 3 ignored")])
def test_only_an_approval_that_counted_is_told_as_one(wave, told):
    runs = runs_of("waves")
    for run in runs:
        for event in run:
            for payload in event.workflow_execution_signaled_event_attributes.input.payloads:
                payload.data = payload.data.replace(b'"wave":2', b'"wave":%d' % wave)
    assert [each.partition(",")[0] for each in messages(runs, "signal")] == [told, "Pause", "Resume"]


def test_it_is_paused_only_once_its_targets_have_said_so():
    [run] = runs_of("waves_cancel")
    signal, cancel = (
        next(at for at, event in enumerate(run) if event.HasField(f"workflow_execution_{each}_event_attributes"))
        for each in ("signaled", "cancel_requested")
    )
    assert timeline([run[: signal + 1]]).reason == "StoppingTargets"
    assert timeline([run[:cancel]]).phase == "Paused"
