"""Draws a rollout's progress. Shape alone tells the states apart, so it reads the same without colour."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from steadyroll.cli.text import about, plain, when
from steadyroll.cli.wave_table import targets_done, wave_table
from steadyroll.core.messages import counted, listed
from steadyroll.model.durations import format_duration
from steadyroll.model.progress import Phase, PodState, Progress, SetProgress, VersionProgress, ZoneProgress
from steadyroll.model.reasons import Reason
from steadyroll.model.target import Target

# The most urgent first: a cell that stands for several pods shows the first state that any of them has.
_CELLS: dict[str, tuple[str, str, str]] = {
    PodState.DOWN: ("✗", "bold red", "down"),
    PodState.REPLACING: ("▲", "bold yellow", "replacing"),
    PodState.WARMING: ("◐", "cyan", "warming"),
    PodState.MAINTENANCE: ("M", "bold magenta", "maintenance"),
    PodState.SKIPPED: ("S", "magenta", "skipped"),
    PodState.OUTDATED: ("○", "blue", "outdated"),
    PodState.UPDATED: ("●", "green", "updated"),
}
_COLOURS = {
    Phase.ROLLING: "cyan",
    **dict.fromkeys((Phase.PAUSED, Phase.BLOCKED, Phase.DEFERRED, Phase.COMPLETED_WITH_SKIPS), "yellow"),
    **dict.fromkeys((Phase.STALLED, Phase.FAILED, Phase.ROLLED_BACK, Phase.CANCELLED), "red"),
    **dict.fromkeys((Phase.ENFORCING, Phase.COMPLETED), "green"),
}
_BEFORE_A_REMOVAL = (Reason.DELAY, Reason.SET_DELAY, Reason.OUTSIDE_WINDOW)
_WIDEST = 120
_MOST_ROWS = 24
_MOST_ZONES = 12


def phase_of(progress: Progress) -> str:
    return "Terminated" if progress.reason == "Terminated" else str(progress.phase)


def badge(progress: Progress) -> Text:
    phase = phase_of(progress)
    reason = "" if progress.reason == phase else f" ({plain(progress.reason)})"
    stall = f", and Stalled ({plain(hidden)})" if (hidden := hidden_stall(progress)) else ""
    return Text.assemble((phase, f"bold {_COLOURS[progress.phase]}"), reason, (stall, "bold red"))


def hidden_stall(progress: Progress) -> str | None:
    """The reason of a stall that the phase does not show."""
    return None if progress.phase is Phase.STALLED or progress.phase.closed else progress.stall


def one_line(progress: Progress) -> str:
    counts = f" {progress.updated}/{progress.total} updated, {progress.available} available" if progress.total else ""
    counts = " {}/{} targets done".format(*targets_done(progress)) if progress.waves else counts
    counts += f", leader {plain(progress.leader)}" if progress.leader else ""
    return f"{badge(progress).plain}{counts}: {plain(progress.message)}"


def drawn_as(state: PodState, progress: Progress) -> list[str]:
    return [
        f"{each.name}-{ordinal}"
        for each in progress.sets
        for ordinal, letter in enumerate(each.pods, each.first_ordinal)
        if letter == state
    ]


@dataclass(frozen=True)
class Display:
    target: Target
    progress: Progress
    now: datetime
    # What the command itself has to say, such as that the worker has stopped answering.
    notice: str = ""
    # It is drawn again and again, so it must fit the terminal.
    live: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width, plain_only = min(options.max_width, _WIDEST), options.ascii_only
        head = [self._title(), *self._bar(width, plain_only), _message(self.progress), *self._clock()]
        if self.notice:
            head.append(Text(plain(self.notice), "bold red"))
        foot = [*self._origin(), *self._remarks()]
        parts = list(self._parts((options.size.height - 9 - len(foot)) // 3 if console.is_terminal else _MOST_ZONES))
        body: list[Text] = []
        if parts:
            legend = _legend("".join(pods for _, pods, _ in parts), width, plain_only)
            fixed = [*head, *foot, *legend, *(title for title, _, _ in parts)]
            room = options.size.height - 3 - sum(len(each.wrap(console, options.max_width)) for each in fixed)
            grids = max(1, sum(bool(pods) for _, pods, _ in parts))
            rows = max(1, min(room if console.is_terminal else _MOST_ROWS, _MOST_ROWS) // grids)
            body.append(Text())
            for title, pods, ordinals in parts:
                body += [title, *_grid(pods, ordinals, width, rows, plain_only)]
            body += legend
        if self.progress.waves:
            body += [Text(), *wave_table(self.progress, options.size.height - 8 - len(foot) if self.live else None)]
        yield from (*head, *body, *([Text(), *foot] if foot else []))

    def _parts(self, most_zones: int) -> Iterator[tuple[Text, str, Sequence[int]]]:
        """Each grid's title, the states of its pods, and their ordinals."""
        progress = self.progress
        # No delay is waited for after the end, so no pod is shown as serving one.
        warming = PodState.UPDATED if progress.phase.closed else PodState.WARMING
        for each in progress.sets:
            pods, first = each.pods.replace(PodState.WARMING, warming), each.first_ordinal
            zones = [zone for zone in progress.zones if zone.set == each.name]
            by_zone = 0 < len(zones) <= most_zones
            yield (
                _set_title(each, progress.leader, len(zones)),
                "" if by_zone else pods,
                range(first, first + len(pods)),
            )
            for zone in zones if by_zone else ():
                yield _zone_title(zone), "".join(pods[ordinal - first] for ordinal in zone.ordinals), zone.ordinals
        yield from ((version_title(each), _version_pods(each), ()) for each in progress.versions)

    def _title(self) -> Text:
        where = f" in {plain(self.target.namespace)}  " if self.target.namespace else "  "
        return Text.assemble((plain(str(self.target)), "bold"), (where, "dim"), badge(self.progress))

    def _bar(self, width: int, plain_only: bool) -> Iterator[Text]:
        progress = self.progress
        done, total = targets_done(progress) if progress.waves else (progress.updated, progress.total)
        if total:
            counts = f" {done}/{total} " + (
                "targets done" if progress.waves else f"updated, {progress.available} available"
            )
            length = max(5, min(40, width - len(counts)))
            full, (on, off) = length * done // total, "#-" if plain_only else "█░"
            yield Text.assemble((on * full, _COLOURS[progress.phase]), (off * (length - full), "dim"), counts)

    def _clock(self) -> Iterator[Text]:
        progress, times = self.progress, []
        if progress.next_at and not progress.phase.closed:
            more = progress.reason in _BEFORE_A_REMOVAL and any(
                PodState.OUTDATED in each.pods for each in progress.sets
            )
            event = "The soak ends" if progress.reason == Reason.SOAK else f"Next {'removal' if more else 'check'}"
            times.append(f"{event} in {about(progress.next_at - self.now)}.")
        if progress.eta and progress.eta > self.now:
            eta = progress.eta.astimezone()
            day = "" if eta.date() == self.now.astimezone().date() else f"{eta:%a %d %b} "
            times.append(f"ETA {about(eta - self.now)}, at {day}{eta:%H:%M:%S}.")
        if progress.since and not times:
            age = about(self.now - progress.since)
            times.append(f"Ended {age} ago." if progress.phase.closed else f"{progress.phase} for {age}.")
        if times:
            yield Text(" ".join(times), "dim")

    def _origin(self) -> Iterator[Text]:
        progress = self.progress
        if progress.change:
            yield Text.assemble(("Change: ", "dim"), plain(progress.change))
        if progress.started_at:
            by, note = (
                f"{lead}{text}" if text else ""
                for lead, text in ((", by ", progress.started_by), (": ", progress.note))
            )
            yield Text.assemble(("Started: ", "dim"), plain(when(progress.started_at, self.now) + by + note))

    def _remarks(self) -> Iterator[Text]:
        for each in self.progress.maintenance:
            more = f" and {len(each.pods) - 5} more" if len(each.pods) > 5 else ""
            facts = [
                each.reason,
                "" if each.source == "rollout" else f"from {each.source}",
                f"{about(each.until - self.now)} left" if each.until else "",
            ]
            why = f" ({'; '.join(filter(None, facts))})" if any(facts) else ""
            yield Text.assemble(("Maintenance: ", "magenta"), plain(", ".join(each.pods[:5]) + more + why))
        if self.progress.after_owed:
            yield Text.assemble(("hooks.after is owed on: ", "cyan"), plain(listed(self.progress.after_owed)))
        for warning in self.progress.warnings:
            yield Text.assemble(("Warning: ", "yellow"), plain(warning))


def _message(progress: Progress) -> Text:
    """A command gets a line of its own, to be copied whole."""
    return Text(plain(progress.message).replace(": steadyroll ", ":\n  steadyroll "))


def _set_title(each: SetProgress, leader: str | None, zones: int) -> Text:
    facts = [
        f"{each.updated}/{each.total}",
        counted(zones, "zone") if zones else f"maxUnavailable {each.max_unavailable}",
        f"delay {format_duration(each.delay)}",
    ]
    leads = f", leader {plain(leader)}" if leader and leader.rpartition("-")[0] == each.name else ""
    return Text.assemble(
        (plain(each.name), "bold"), ("  " + ", ".join(facts + ["taken over"] * each.taken_over), "dim"), (leads, "bold")
    )


def _zone_title(each: ZoneProgress) -> Text:
    name = f"zone {plain(each.name)}" if each.name else "zone not known"
    return Text.assemble(f" {name}", (f"  {each.updated}/{each.total}, maxUnavailable {each.max_unavailable}", "dim"))


def version_title(each: VersionProgress) -> Text:
    limits = "" if each.max_unavailable is None else f"maxUnavailable {each.max_unavailable}, maxSurge {each.max_surge}"
    facts = [
        each.role,
        f"{each.available}/{each.total} available",
        f"{limits} ({each.limits})".strip(),
        each.restart and f"restart: {each.restart}",
    ]
    return Text.assemble((plain(each.build_id), "bold"), (plain("  " + ", ".join(filter(None, facts))), "dim"))


def _version_pods(each: VersionProgress) -> str:
    """A Deployment's pods have no ordinals, so its counts are drawn."""
    down = max(0, each.total - each.available)
    outdated = min(max(0, each.total - each.updated), each.total - down)
    missing = PodState.REPLACING if each.restart == "Restarting" else PodState.DOWN
    return PodState.UPDATED * (each.total - down - outdated) + missing * down + PodState.OUTDATED * outdated


def _cell(state: str, plain_only: bool) -> Text:
    shape, style, _ = _CELLS.get(state, ("?", "", ""))
    return Text(plain(state) if plain_only else shape, style)


def _grid(pods: str, ordinals: Sequence[int], width: int, rows: int, plain_only: bool) -> Iterator[Text]:
    if not pods:
        return
    digits = len(str(ordinals[-1])) if ordinals else 0
    if 1 + len(pods) * (max(digits, 1) + 1) <= width and len(pods) <= 30 and rows > 1:
        if ordinals:
            yield Text(" " + "".join(f"{each:>{digits + 1}}" for each in ordinals), "dim")
        yield Text.assemble(" ", *(Text.assemble(" " * max(digits, 1), _cell(each, plain_only)) for each in pods))
        return
    fits = max(1, (width - digits - 2) // 11)
    # Rows of 50 or 100 make an ordinal easy to find, where there is room for so many rows.
    rounder = next(tens for tens in (10, 5, 4, 3, 2, 1) if tens <= fits)
    in_row = 10 * (rounder if len(pods) <= 10 * rounder * rows else fits)
    each_cell = 1 if len(pods) <= in_row * rows else ceil(len(pods) / (in_row * max(1, rows - 1)))
    cells = [_most_urgent(pods[at : at + each_cell]) for at in range(0, len(pods), each_cell)]
    for start in range(0, len(cells), in_row):
        row = Text.assemble((f"  {ordinals[start * each_cell]:>{digits}}" if ordinals else "  ", "dim"))
        for n, state in enumerate(cells[start : start + in_row]):
            row.append(" " * (n % 10 == 0)).append_text(_cell(state, plain_only))
        yield row
    if each_cell > 1:
        yield Text(f"  A cell is {each_cell} pods.", "dim")


def _most_urgent(states: Sequence[str]) -> str:
    return next((state for state in _CELLS if state in states), states[0])


def _legend(pods: str, width: int, plain_only: bool) -> list[Text]:
    lines = [Text()]
    for state, (_, _, name) in reversed(_CELLS.items()):
        if count := pods.count(state):
            item = Text.assemble(_cell(state, plain_only), (f" {count} {name}", "dim"))
            if len(lines[-1]) + 2 + len(item) > width:
                lines.append(Text())
            lines[-1].append("  " if lines[-1] else "").append_text(item)
    return lines
