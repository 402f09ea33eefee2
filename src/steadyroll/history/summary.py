"""Shortens a timeline to about a screen. Whatever a person did stays, however much that is."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from math import ceil

from steadyroll.core.messages import counted, listed
from steadyroll.history.timeline import Event
from steadyroll.model.durations import format_duration

SCREEN = 30
# How many lines the pods of an undisturbed rollout get, and how many other events are sure of a line.
_STEPS, _NOTABLE = 8, 8
_ALWAYS = ("started", "gone", "signal", "cancel", "reset", "rollback", "template", "warning", "ended")
_NOUNS = {
    "hook": "hook call",
    "handover": "handover call",
    "unanswered": "lost response",
    "patched": "patch request",
    "worker": "worker interruption",
}


def summarised(events: Sequence[Event]) -> Sequence[Event]:
    """Routine events are counted. So are the others, if there are too many, but for the longest and the last."""
    if len(events) <= SCREEN:
        return events
    others = [place for place, event in enumerate(events) if not event.routine and event.kind not in _ALWAYS]
    kept = {*_notable(events, others), *others[-2:], *(at for at, each in enumerate(events) if each.kind in _ALWAYS)}
    size = ceil((len(events) - len(kept)) / (_STEPS if len(kept) <= _NOTABLE else 1))
    lines: list[Event] = []
    for is_kept, group in groupby(enumerate(events), key=lambda each: each[0] in kept):
        run = [event for _, event in group]
        lines += run if is_kept else [_counted(run[at : at + size]) for at in range(0, len(run), size)]
    return lines


def _notable(events: Sequence[Event], places: Sequence[int]) -> list[int]:
    """The longest of each sort comes before the second longest of any, so that many pauses hide no stall."""
    seen, ranks = Counter[tuple[str, str | None]](), {}
    for place in sorted(places, key=lambda place: (events[place].kind != "wait", -(events[place].seconds or 0))):
        seen[sort := (events[place].kind, events[place].reason)] += 1
        ranks[place] = seen[sort]
    return sorted(ranks, key=ranks.__getitem__)[:_NOTABLE]


def _counted(events: Sequence[Event]) -> Event:
    if len(events) == 1:
        return events[0]
    text = "; ".join(_counts(events))
    seconds = (events[-1].at - events[0].at).total_seconds()
    return Event(at=events[0].at, kind="summary", message=text[0].upper() + text[1:], seconds=seconds)


def _counts(events: Sequence[Event]) -> Iterator[str]:
    if removed := [each.pod or "" for each in events if each.kind == "removed"]:
        which = f"{len(removed)} pods, from {removed[0]} to {removed[-1]}" if removed[2:] else listed(removed)
        yield f"removed {which}"
    if ready := [each for each in events if each.kind == "ready"]:
        slowest = max(ready, key=lambda each: each.seconds or 0)
        took = format_duration(timedelta(seconds=ceil(slowest.seconds or 0)))
        yield f"{counted(len(ready))} Ready, within {took} ({slowest.pod})"
    for reason, count in Counter(each.reason for each in events if each.kind == "wait").items():
        yield f"{counted(count, 'wait')} ({reason})"
    for kind, count in Counter(each.kind for each in events if each.kind not in ("removed", "ready", "wait")).items():
        failed = sum(each.kind == kind == "hook" and not each.routine for each in events)
        yield counted(count, _NOUNS.get(kind, f"'{kind}' event")) + f", of which {failed} failed" * bool(failed)
