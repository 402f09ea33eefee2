import re
from datetime import UTC, datetime, timedelta

import pytest

from steadyroll.history.summary import SCREEN, summarised
from steadyroll.history.timeline import Event


def rollout(pods, blocked_every=None):
    facts = [{"kind": "started"}]
    for n in range(pods):
        if blocked_every and n % blocked_every == 0:
            facts.append({"kind": "wait", "reason": "GateFailing", "seconds": 900 if n == 300 else 5})
        facts.append({"kind": "removed", "pod": f"cache-{n}", "routine": True})
        facts.append({"kind": "ready", "pod": f"cache-{n}", "seconds": 70 if n == 7 else 5, "routine": True})
        if n == pods // 2:
            facts += [{"kind": "signal", "by": "oncall@laptop"}] * 2
    start = datetime(2030, 1, 1, tzinfo=UTC)
    return [
        Event(at=start + timedelta(seconds=at), message=each["kind"], **each)
        for at, each in enumerate([*facts, {"kind": "ended"}])
    ]


def test_a_short_timeline_is_whole():
    assert summarised(rollout(10)) == rollout(10)


@pytest.mark.parametrize("blocked_every", [None, 300, 100, 1])
def test_a_long_one_fits_a_screen_counts_every_pod_and_keeps_what_people_did(blocked_every):
    lines = summarised(rollout(1000, blocked_every))
    text = "\n".join(each.message for each in lines)
    assert len(lines) <= SCREEN
    counted = sum(int(count or 1) for count in re.findall(r"(?m)^Removed (?:(\d+) pods)?", text))
    assert counted + sum(each.kind == "removed" for each in lines) == 1000
    assert "within 1m10s (cache-7)" in text
    assert [each.kind for each in lines if each.kind in ("started", "signal", "ended")] == [
        "started",
        "signal",
        "signal",
        "ended",
    ]
    assert (900 in [each.seconds for each in lines if each.kind == "wait"]) == bool(blocked_every)


def test_many_long_waits_hide_neither_a_short_stall_nor_a_failed_hook():
    events = rollout(1000, blocked_every=50)
    stall = events[500].but(kind="wait", reason="ReadyTimeout", seconds=1, routine=False)
    hook = events[900].but(kind="hook", seconds=0.1, routine=False)
    lines = summarised([*events[:500], stall, *events[500:900], hook, *events[900:]])
    assert stall in lines
    assert hook in lines
    assert len(lines) <= SCREEN
