"""Shows a rollout as it goes: redrawn in a terminal, and otherwise a line for each change."""

import json
from datetime import UTC, datetime
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from steadyroll.cli.display import Display, one_line
from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.text import plain, print_message
from steadyroll.cli.wording import reworded
from steadyroll.model.progress import Progress
from steadyroll.model.target import Target


def stdout_console() -> Console:
    """It takes no text for markup, and honours NO_COLOR."""
    return Console(markup=False, emoji=False, highlight=False)


def print_json(document: object, *, indent: int | None = 2) -> None:
    """In ASCII, so that no character of it acts on a terminal."""
    print(json.dumps(document, indent=indent), flush=True)


def print_once(target: Target, progress: Progress, connection: ConnectionOptions, output: str) -> None:
    if output == "json":
        print_json(progress.model_dump(mode="json"))
    else:
        # The terminal wraps, so that a command is copied without a line break.
        stdout_console().print(
            Display(target, reworded(progress, target, connection), datetime.now(UTC)), soft_wrap=True
        )


class Screen:
    def __init__(self, output: str = "text") -> None:
        self._json, self._console = output == "json", stdout_console()
        self._live: Live | None = None
        self._last: tuple[Target, Progress] | None = None
        self._notice = ""
        self._redraws = self._console.is_terminal and not self._console.is_dumb_terminal and not self._json

    @property
    def prints_lines(self) -> bool:
        return not self._redraws and not self._json

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._notice = ""
            self._draw()
            self._live.stop()

    def show(self, target: Target, progress: Progress, connection: ConnectionOptions | None = None) -> None:
        """With `connection`, text speaks of commands where the worker speaks of signals."""
        if connection and not self._json:
            progress = reworded(progress, target, connection)
        last = self._last[1] if self._last else None
        self._last = (target, progress)
        if self._redraws:
            self._draw()
        elif self._json:
            if progress != last:
                print_json(progress.model_dump(mode="json"), indent=None)
        else:
            lines = [one_line(progress)] if last is None or one_line(last) != one_line(progress) else []
            lines += [f"Warning: {plain(each)}" for each in progress.warnings if not last or each not in last.warnings]
            at = progress.since.astimezone() if progress.phase.closed and progress.since else datetime.now()
            for line in lines:
                print(f"{at:%H:%M:%S} {line}", flush=True)

    def notice(self, message: str) -> None:
        """Says what the command itself waits for, until it is called with no message."""
        was, self._notice = self._notice, message
        if self._live:
            self._draw()
        elif message and message != was:
            print_message(message)

    def print(self, text: Text) -> None:
        """Above the display."""
        self._console.print(text, soft_wrap=True)

    def _draw(self) -> None:
        if self._last:
            display = Display(*self._last, datetime.now(UTC), self._notice, live=True)
            if self._live is None:
                self._live = Live(display, console=self._console, auto_refresh=False)
                self._live.start()
            self._live.update(display, refresh=True)
