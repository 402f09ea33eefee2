"""What the parent does next. Rows are named by their index in the state."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal


@dataclass(frozen=True)
class Start:
    """Start each row's latest child: its rollout, or its undo."""

    rows: tuple[int, ...]


@dataclass(frozen=True)
class Signal:
    name: Literal["pause", "resume"]
    rows: tuple[int, ...]


@dataclass(frozen=True)
class Cancel:
    rows: tuple[int, ...]
    reason: str


@dataclass(frozen=True)
class AskApproval:
    # From 1.
    wave: int


@dataclass(frozen=True)
class ReportBadSignal:
    message: str


@dataclass(frozen=True)
class Wait:
    """For a signal, a child's end, a change in one of these rows, or this time."""

    rows: tuple[int, ...] = ()
    until: datetime | None = None


@dataclass(frozen=True)
class Done:
    pass


Step = Start | Signal | Cancel | AskApproval | ReportBadSignal | Wait | Done
