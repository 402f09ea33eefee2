"""`history`: plain text with no colour, to be pasted into a report."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from steadyroll.cli.change import abridged
from steadyroll.cli.connection import command_for, connect, target_of
from steadyroll.cli.failure import ExitCode
from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.screen import print_json
from steadyroll.cli.text import about, columns, plain, print_message, shortened
from steadyroll.cli.wording import with_ways
from steadyroll.client import InputError, NotFoundError
from steadyroll.client._history import History, PastRollout
from steadyroll.history.summary import summarised
from steadyroll.history.timeline import Event, Overview, Timeline
from steadyroll.model.base import quoted

_LISTED = 10
_RUN_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


async def history(
    target: str, connection: ConnectionOptions, *, rollout: str | None, everything: bool, output: str
) -> ExitCode:
    chosen = _choice(rollout)
    source = History((await connect(connection))._queue, target_of(target, connection))
    found, more = await _until_chosen(source, chosen)
    place = _place(found, chosen)
    if place is None:
        raise NotFoundError(await _missing(source, connection, len(found), chosen))
    shown, overviews = await asyncio.gather(source.timeline(found[place]), asyncio.gather(*map(source.overview, found)))
    timelines, notes = {place: shown}, []
    if rollout is None and shown.asked_for("undo"):
        earlier = (at for at, each in enumerate(overviews) if at > place and each and shown.reverts(each))
        if (reverted := next(earlier, None)) is not None:
            timelines = {reverted: await source.timeline(found[reverted]), **timelines}
        elif shown.went_back_from and not more:
            notes.append(
                "The rollout that this undo reverted is gone, or was not one of this target and task queue. "
                + await source.retention()
            )
    # A whole history knows more than its last few events.
    rows = {at: each for at, overview in enumerate(overviews) if (each := timelines.get(at, overview))}
    if output == "json":
        listed = [{"number": at + 1, **each.model_dump(mode="json", include=_OVERVIEW)} for at, each in rows.items()]
        told = [{"number": at + 1, **each.model_dump(mode="json")} for at, each in timelines.items()]
        print_json({"rollouts": listed, "timelines": told})
    else:
        where = f" in {source.target.namespace}" * bool(source.target.namespace)
        lines = [f"{source.target}{where}. Times are {_zone(shown.started_at)}.", ""]
        lines += columns(
            [("#", "STARTED", "TOOK", "PHASE", "REPLACED", "BY", "CHANGE", "NOTE"), *map(_row, rows.items())]
        )
        for at, each in timelines.items():
            events = each.events if everything else summarised(each.events)
            lines += ["", *_timeline(at + 1, each, events)]
            if len(events) < len(each.events):
                command = command_for("history", source.target, connection, "--rollout", each.run_id, "--all")
                notes.append(f"For all {len(each.events)} events of rollout {at + 1}: {command}")
        print("\n".join(map(plain, lines)), flush=True)
        if more:
            command = command_for("history", source.target, connection, "--rollout", str(len(found) + 1))
            notes.append(f"For an earlier rollout: {command}")
    for note in notes:
        print_message(note)
    return ExitCode.OK


_OVERVIEW = set(Overview.model_fields)


def _choice(rollout: str | None) -> int | str:
    text = "1" if rollout is None else rollout.strip().lower()
    if re.fullmatch(r"[1-9][0-9]{0,3}", text):
        return int(text)
    if _RUN_ID.fullmatch(text):
        return text
    raise InputError(f"--rollout: {quoted(rollout)} names no rollout; give its number, from 1 to 9999, or its run ID")


def _place(found: Sequence[PastRollout], chosen: int | str) -> int | None:
    return next((at for at, each in enumerate(found) if chosen in (at + 1, each.first_run, each.last_run)), None)


async def _until_chosen(source: History, chosen: int | str) -> tuple[list[PastRollout], bool]:
    """The latest rollouts, back to the chosen one at least, and whether there are earlier ones."""
    found: list[PastRollout] = []
    async for each in source.rollouts():
        if len(found) >= _LISTED and _place(found, chosen) is not None:
            return found, True
        found.append(each)
    return found, False


async def _missing(source: History, connection: ConnectionOptions, count: int, chosen: int | str) -> str:
    target, retention = source.target, await source.retention()
    where = f"{target} in namespace {target.namespace} on task queue {connection.task_queue}"
    where = str(target) if target.kind == "waves" else where
    if count:
        fact = f"Rollout {chosen} of {where} is gone, or never existed. {retention} It has {count}."
        return with_ways(fact, f"to list them: {command_for('history', target, connection)}")
    group = " A set that rolls with its group has its history under group/NAME." * (target.kind == "statefulset")
    return f"No rollout of {where}: none was started, or its history is gone. {retention}{group}"


def _zone(moment: datetime) -> str:
    offset = f"{moment.astimezone():%z}"
    return "UTC" if offset == "+0000" else f"UTC{offset[:3]}:{offset[3:]}"


def _row(numbered: tuple[int, Overview]) -> tuple[str, ...]:
    at, each = numbered
    took = about((each.closed_at or datetime.now(UTC)) - each.started_at)
    return (
        str(at + 1),
        f"{each.started_at.astimezone():%Y-%m-%d %H:%M:%S}",
        took if each.closed_at else f"{took}, open",
        each.phase,
        str(each.replaced),
        *map(shortened, (each.started_by, abridged(_change(each)), each.note)),
    )


def _change(rollout: Overview) -> str | None:
    """A worker before 0.2.0 records no change, so the input has to tell."""
    asked = [each for each in ("restart", "undo", "release") if rollout.asked_for(each)]
    if rollout.change:
        return f"undo, {rollout.change}" if "undo" in asked else rollout.change
    images = rollout.input.get("images") if isinstance(rollout.input, dict) else None
    written = [f"{name}: {image}" for name, image in images.items()] if isinstance(images, dict) else []
    return "; ".join(written + asked) or None


def _timeline(number: int, timeline: Timeline, events: Sequence[Event]) -> Iterator[str]:
    yield f"Rollout {number}: workflow {timeline.workflow_id}, run {timeline.run_id}"
    if change := _change(timeline):
        yield f"Change: {change}"
    day, zone = None, _zone(timeline.started_at)
    for event in events:
        at = event.at.astimezone()
        if (day, zone) != (at.date(), _zone(at)):
            yield f"{at:%Y-%m-%d}" + f", in {_zone(at)} from here on" * (zone != _zone(at))
            day, zone = at.date(), _zone(at)
        yield f"  {at:%H:%M:%S}  {_length(event.seconds):>6}  {_sentence(event)}"
    spent = sorted(timeline.seconds_by_reason.items(), key=lambda each: -each[1])
    if longest := [f"{reason} {_length(seconds)}" for reason, seconds in spent[:6] if seconds >= 1]:
        yield f"Time spent: {', '.join(longest)}"


def _length(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.1f}s" if seconds < 9.95 else about(timedelta(seconds=round(seconds)))


def _sentence(event: Event) -> str:
    return event.message + f" by {event.by}" * bool(event.by) + f": {event.note}" * bool(event.note)
