"""Replays a history against today's workflows."""

from temporalio.worker import Replayer

from steadyroll.workflows.catalog import RUNNER, WORKFLOWS
from steadyroll.workflows.payloads import DATA_CONVERTER


def new_replayer():
    return Replayer(workflows=WORKFLOWS, workflow_runner=RUNNER, data_converter=DATA_CONVERTER)
