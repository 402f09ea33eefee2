import re

import pytest
from temporalio import workflow
from temporalio.worker import Replayer, UnsandboxedWorkflowRunner

from steadyroll.model.progress import Progress
from steadyroll.workflows.payloads import DATA_CONVERTER
from steadyroll.workflows.statefulset import StatefulSetRollout
from tests.replay import store
from tests.support.replay import new_replayer

HISTORIES = sorted(store.FOLDER.glob("*.json"))


@pytest.mark.parametrize("path", HISTORIES, ids=lambda path: path.stem)
async def test_a_recorded_history_replays(path):
    replayer = new_replayer()
    await replayer.replay_workflow(store.load(path))


def test_every_scenario_has_a_history():
    missing = [name for name in store.SCENARIOS if not store.files_of(name)]
    assert not missing, "Run: python -m tests.replay.record"


def test_no_history_names_a_machine_or_a_path():
    assert [path.name for path in HISTORIES if re.search(r'\d@\w|\.py\b|"identity"', path.read_text())] == []


@workflow.defn(name="StatefulSetRollout")
class Unchanged(StatefulSetRollout):
    @workflow.init
    def __init__(self, *args: object) -> None:
        super().__init__(*args)

    @workflow.run
    async def run(self, *args: object) -> Progress:
        return await self.execute()


@workflow.defn(name="StatefulSetRollout")
class SleepsBeforeEachRemoval(Unchanged):
    @workflow.run
    async def run(self, *args: object) -> Progress:
        return await self.execute()

    async def delete_pods(self, step):
        await workflow.sleep(1)
        await super().delete_pods(step)


async def test_a_nondeterministic_change_fails_the_replay():
    async def replay(version):
        runner = UnsandboxedWorkflowRunner()
        replayer = Replayer(workflows=[version], workflow_runner=runner, data_converter=DATA_CONVERTER)
        await replayer.replay_workflow(store.load(store.FOLDER / "delay.1.json"))

    await replay(Unchanged)
    with pytest.raises(workflow.NondeterminismError):
        await replay(SleepsBeforeEachRemoval)
