"""A row for each target of a rollout in waves."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from steadyroll.cli.text import columns, plain
from steadyroll.model.durations import format_duration
from steadyroll.model.progress import Phase, Progress, TargetProgress, WaveProgress

_QUIET = (None, Phase.COMPLETED)


def targets_done(progress: Progress) -> tuple[int, int]:
    rows = [each for wave in progress.waves for each in wave.targets]
    done = (Phase.COMPLETED, Phase.COMPLETED_WITH_SKIPS)
    return sum(each.phase in done and not each.undo for each in rows), len(rows)


def wave_title(number: int, wave: WaveProgress) -> Text:
    facts = ["needs approval"] * wave.approve + [f"then soaks {format_duration(wave.soak)}"] * bool(wave.soak)
    return Text.assemble((f"Wave {number}", "bold"), (f"  {', '.join(facts)}".rstrip(), "dim"))


def wave_table(progress: Progress, room: int | None = None) -> list[Text]:
    """If all would not fit into `room` lines, the targets that are done or have yet to start are left out."""
    lines = list(_lines(progress, ()))
    return lines if room is None or len(lines) <= room else list(_lines(progress, _QUIET))


def _lines(progress: Progress, left_out: Sequence[Phase | None]) -> Iterator[Text]:
    head = ("TASK QUEUE", "NAMESPACE", "TARGET", "PHASE", "UPDATED")
    table = iter(columns([head, *(_cells(each) for wave in progress.waves for each in wave.targets)]))
    yield Text(f"  {next(table)}", "dim")
    for number, wave in enumerate(progress.waves, 1):
        rows = [(each, next(table)) for each in wave.targets]
        shown = [(each, line) for each, line in rows if each.phase not in left_out or _remark(each)]
        if shown or number == progress.wave:
            hidden = f"  ({len(rows) - len(shown)} not shown)" * (len(shown) < len(rows))
            yield wave_title(number, wave).append(hidden, "dim")
        for each, line in shown:
            yield Text(f"  {line}", "dim" if each.phase is None else "")
            if remark := _remark(each):
                yield Text(f"    {plain(remark)}".replace(": steadyroll ", ":\n      steadyroll "), "yellow")


def _cells(each: TargetProgress) -> tuple[str, ...]:
    phase = str(each.phase or "Not started")
    state = phase + f" ({each.reason})" * (each.reason not in ("", phase))
    if each.undo:
        state = "Undone" if each.phase is Phase.COMPLETED else f"Undo: {state}"
    counts = f"{each.updated}/{each.total}" if each.total else "-"
    return tuple(map(plain, (each.task_queue, each.namespace, each.target, state, counts)))


def _remark(each: TargetProgress) -> str:
    return (
        "" if each.phase is Phase.COMPLETED and not each.message.startswith(("Not undone", "Undone")) else each.message
    )
