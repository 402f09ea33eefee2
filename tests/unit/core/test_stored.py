"""During an upgrade, workers of two releases share a queue."""

import pytest

from steadyroll.model.progress import Progress
from steadyroll.statefulset.activity_types import Outcome
from steadyroll.workflows.payloads import DATA_CONVERTER

NOW = "2030-01-01T00:00:00Z"
ENTRY = {"pod": "a-0", "uid": "u", "version": 1, "removedAt": NOW, "waitingSince": NOW}


async def decode(document, model):
    return (await DATA_CONVERTER.decode(await DATA_CONVERTER.encode([document]), [model]))[0]


async def test_state_with_an_unknown_field_fails_the_task_and_is_not_cut_down():
    assert (await decode({"ledger": {"entries": [ENTRY]}, "now": NOW}, Outcome)).ledger.entries[0].pod == "a-0"
    with pytest.raises(RuntimeError, match=r"later release .*\(ledger.entries.0.drained\)"):
        await decode({"ledger": {"entries": [ENTRY | {"drained": True}]}, "now": NOW}, Outcome)


async def test_progress_may_gain_fields():
    assert (await decode({"phase": "Rolling", "reason": "New", "message": "", "leader": "a"}, Progress)).reason == "New"
