"""Histories on disk: `histories/SCENARIO.RUN.json`, in Temporal's own JSON, one event a line."""

import json
import pkgutil
from pathlib import Path

from temporalio.client import WorkflowHistory

from tests.replay import scenarios

FOLDER = Path(__file__).parent / "histories"
SCENARIOS = [module.name for module in pkgutil.iter_modules(scenarios.__path__)]

# They name the machine that recorded, and a replay reads none of them.
_PRIVATE = {"identity", "stackTrace", "workerInstanceKey", "workerVersion", "binaryChecksum"}


def files_of(scenario):
    return sorted(FOLDER.glob(f"{scenario}.*.json"))


def load(path):
    return WorkflowHistory.from_json(path.stem, path.read_text())


def save(scenario, histories):
    FOLDER.mkdir(exist_ok=True)
    for path in files_of(scenario):
        path.unlink()
    for number, history in enumerate(histories, start=1):
        events = json.loads(history.to_json(), object_hook=_scrubbed)["events"]
        lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
        (FOLDER / f"{scenario}.{number}.json").write_text(f'{{"events":[\n{lines}\n]}}\n')


def _scrubbed(fields):
    if fields.get("kind") == "TASK_QUEUE_KIND_STICKY":
        return fields | {"name": "sticky"}
    return {key: value for key, value in fields.items() if key not in _PRIVATE}
