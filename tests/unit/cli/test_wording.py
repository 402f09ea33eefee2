"""The worker's words become commands."""

import ast
from pathlib import Path

import pytest

import steadyroll
from steadyroll.cli import wording
from steadyroll.cli.options import ConnectionOptions
from steadyroll.client import ConflictError
from tests.unit.cli.test_display import TARGET, progress

CONNECTION = ConnectionOptions(task_queue="eu 1", context="eu")
THERE = "-n prod --task-queue 'eu 1' --context eu"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (
            "Paused: with stealLease. Send the signal resume to go on.",
            f"Paused: with stealLease. To go on: steadyroll resume statefulset/cache {THERE}",
        ),
        ("If so, start again with stealLease.", "If so, start again with --steal-lease."),
        ("Widen it, or send configure with removal: delete.", f"configure statefulset/cache --removal delete {THERE}"),
        ("cache-2 waits for cache-0; or put it in maintenance.", f"maintenance add statefulset/cache cache-2 {THERE}"),
        ("cache-2 would stay away. Bring cache-0 back, or put it in maintenance.", f"cache cache-0 {THERE}"),
        ("other-1 is down; put it in maintenance.", "put it in maintenance."),
    ],
)
def test_a_message_ends_on_what_to_type(theirs, ours):
    shown = wording.reworded(progress(message=theirs, warnings=[theirs]), TARGET, CONNECTION)
    assert shown.message.endswith(ours)
    assert shown.warnings == (shown.message,)


@pytest.mark.parametrize(
    ("asked", "command"),
    [
        ({"delay": "5s"}, "configure statefulset/cache --delay 5s"),
        ({"maintenance": [1, 3]}, "maintenance add statefulset/cache 1 3"),
        ({"restart": True}, "restart statefulset/cache"),
        ({"release": True}, "release statefulset/cache"),
        ({"delay": "5s", "order": "ascending"}, "cancel statefulset/cache"),
    ],
)
def test_a_conflict_ends_on_what_to_type(asked, command):
    assert wording.conflict(ConflictError("", asked), asked, TARGET, CONNECTION).endswith(
        f"steadyroll {command} {THERE}"
    )


def test_the_worker_still_uses_the_words_that_are_translated():
    root = Path(steadyroll.__file__).parent
    files = [
        file for part in ("model", "core", "statefulset", "worker_deployment") for file in (root / part).rglob("*.py")
    ]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    phrases = [wording._RESUME, *wording._FLAGS, *(each[0] for each in wording._PHRASES)]
    assert [each for each in phrases if each.strip() not in texts] == []
