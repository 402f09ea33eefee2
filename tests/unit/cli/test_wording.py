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
        ({"undo": True}, "undo statefulset/cache --cancel-open"),
        ({"release": True}, "release statefulset/cache"),
        ({"delay": "5s", "order": "ascending"}, "cancel statefulset/cache"),
    ],
)
def test_a_conflict_ends_on_what_to_type(asked, command):
    assert wording.conflict(ConflictError("", asked), asked, TARGET, CONNECTION).endswith(
        f"steadyroll {command} {THERE}"
    )


STALL = "cache-2 is still not Ready. Fix or revert the template and it is replaced again."


@pytest.mark.parametrize(
    ("fields", "offer"),
    [
        ({"phase": "Stalled", "reason": "ReadyTimeout", "message": STALL}, "undo statefulset/cache --cancel-open"),
        ({"phase": "Paused", "reason": "Paused", "warnings": [STALL]}, "undo statefulset/cache --cancel-open"),
        ({"phase": "Blocked", "reason": "GateFailing", "replaced": 1}, "undo statefulset/cache --cancel-open"),
        ({"phase": "Stalled", "reason": "CheckTimeout", "replaced": 1}, "undo statefulset/cache --cancel-open"),
        ({"phase": "Failed", "reason": "FailedOnStall", "message": STALL}, "undo statefulset/cache"),
        ({"phase": "Stalled", "reason": "GateTimeout", "replaced": 0}, None),
        ({"phase": "Stalled", "reason": "GateTimeout", "replaced": 1, "restarted_at": "2030-01-01T00:00:00Z"}, None),
        ({"phase": "RolledBack", "reason": "RolledBack", "message": STALL}, None),
    ],
)
def test_only_a_bad_release_is_offered_an_undo(fields, offer):
    shown = wording.reworded(progress(**fields), TARGET, CONNECTION)
    texts = (shown.message, *shown.warnings)
    assert [text.rpartition("steadyroll ")[2] for text in texts if "undo" in text] == [f"{offer} {THERE}"] * bool(offer)


def test_the_worker_still_uses_the_words_that_are_translated():
    root = Path(steadyroll.__file__).parent
    files = [
        file for part in ("model", "core", "statefulset", "worker_deployment") for file in (root / part).rglob("*.py")
    ]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    phrases = [wording._RESUME, wording._BAD_RELEASE, *wording._FLAGS, *(each[0] for each in wording._PHRASES)]
    assert [each for each in phrases if each.strip() not in texts] == []
