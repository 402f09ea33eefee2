import io
from datetime import UTC, datetime, timedelta

import pytest
from rich.console import Console

from steadyroll.cli.display import Display, one_line
from steadyroll.cli.exit_codes import ClusterState, exit_code_of
from steadyroll.cli.failure import ExitCode
from steadyroll.cli.text import about
from steadyroll.client import Progress, Target
from steadyroll.model.progress import MaintenanceProgress, SetProgress

NOW = datetime(2026, 1, 1, tzinfo=UTC)
TARGET = Target(namespace="prod", kind="statefulset", name="cache")


def progress(pods="oRU", first=0, **fields):
    counts = {
        "total": len(pods),
        "updated": pods.count("U") + pods.count("w"),
        "available": len(pods) - pods.count("R"),
    }
    settings = {"max_unavailable": 1, "delay": "30s", "ready_timeout": "15m", "taken_over": False}
    one = SetProgress(name="cache", revision="r2", generation=2, first_ordinal=first, pods=pods, **counts, **settings)
    return Progress(**{"phase": "Rolling", "reason": "Delay", "message": "Waiting.", "sets": [one], **counts, **fields})


def drawn(shown, width=80, height=24, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    console = Console(file=file, width=width, height=height, force_terminal=True, color_system=None)
    console.print(Display(TARGET, shown, NOW))
    return file.buffer.getvalue().decode()


def test_it_says_who_started_the_rollout_and_why_as_plain_text():
    origin = {"started_at": NOW - timedelta(minutes=5), "started_by": "ci\r", "note": "[red]42\x1b[2J"}
    text = drawn(progress(change="main: app:v1 -> app:v2", **origin), width=120)
    assert "Change: main: app:v1 -> app:v2\nStarted: 5m ago, at " in text
    assert text.endswith(", by ci\\r: [red]42\\x1b[2J\n")


def test_a_small_set_shows_each_ordinal_and_the_countdown():
    text = drawn(progress("mowU", first=8, next_at=NOW + timedelta(seconds=11.2), eta=NOW + timedelta(seconds=250)))
    assert "   8  9 10 11\n   M  ○  ◐  ●\n" in text
    assert "Next removal in 12s. ETA 4m10s" in text
    assert "2/4 updated" in text


@pytest.mark.parametrize("pods", [3, 31, 1000, 10_000])
@pytest.mark.parametrize(("width", "height"), [(40, 20), (80, 24), (200, 50)])
def test_any_size_fits_the_terminal_and_hides_no_pod_that_is_down(pods, width, height):
    lines = drawn(progress("ox" + "U" * (pods - 2)), width, height).splitlines()
    assert len(lines) < height
    assert max(map(len, lines)) <= width
    assert sum(line.count("✗") for line in lines) == 2  # in the grid, and in the legend


def test_a_tall_terminal_has_a_cell_for_each_of_1000_pods():
    text = drawn(progress("o" * 400 + "U" * 600), height=40)
    assert (text.count("○"), text.count("●")) == (401, 601)
    assert "  400 ●" in text


def test_an_ascii_terminal_gets_letters():
    assert "  o R U\n" in drawn(progress(), encoding="ascii")


def test_text_from_outside_stays_text():
    bad = "[bold]a\x1b]0;b\x07\r\n\x9b\u202e:smile:"
    marked = MaintenanceProgress(pods=["cache-0"], source="rollout", reason=bad)
    shown = progress(message=bad, warnings=[bad], maintenance=[marked])
    spelt = r"[bold]a\x1b]0;b\x07\r\n\x9b\u202e:smile:"
    assert drawn(shown).count(spelt) == 3
    assert one_line(shown).endswith(spelt)


@pytest.mark.parametrize(("seconds", "text"), [(-3, "0s"), (0.2, "1s"), (60, "1m"), (3725, "1h2m"), (90000, "1d1h")])
def test_durations_are_short(seconds, text):
    assert about(timedelta(seconds=seconds)) == text


@pytest.mark.parametrize(
    ("phase", "reason", "minutes", "lenient", "strict"),
    [
        ("Paused", "Checkpoint", 999, None, None),
        ("Blocked", "DisruptionBudget", 14, None, None),
        ("Blocked", "DisruptionBudget", 15, ExitCode.FAILED, ExitCode.FAILED),
        ("Blocked", "Unreachable", 0, None, None),
        ("Blocked", "Unreachable", 1, ExitCode.UNREACHABLE, ExitCode.UNREACHABLE),
        ("Deferred", "InMaintenance", 0, ExitCode.OK, ExitCode.SKIPS),
        ("Enforcing", "LimitsHold", 0, ExitCode.OK, ExitCode.OK),
        ("RolledBack", "RolledBack", 0, ExitCode.FAILED, ExitCode.FAILED),
        ("Failed", "InvalidInput", 0, ExitCode.USAGE, ExitCode.USAGE),
    ],
)
def test_exit_codes(phase, reason, minutes, lenient, strict):
    shown = progress(phase=phase, reason=reason, since=NOW - timedelta(minutes=minutes))
    codes = [exit_code_of(shown, NOW, strict=each, timeout=timedelta(minutes=1)) for each in (False, True)]
    assert codes == [lenient, strict]


@pytest.mark.parametrize(("revision", "current"), [("r2", True), ("r3", False), ("", False)])
def test_a_progress_counts_only_for_the_revision_that_it_saw(revision, current):
    assert ClusterState({"cache": revision}).is_subject_of(progress(phase="Deferred")) is current
