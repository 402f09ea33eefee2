"""What every workflow that people steer does alike: it refuses a signal, and keeps and reads its memos."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from temporalio import workflow

from steadyroll.model.base import InputError, suggestion
from steadyroll.model.origin import BY_MEMO, REASON_MEMO, text_of
from steadyroll.model.progress import Progress
from steadyroll.model.target import MEMO_KEY

_VERSION = version("steadyroll")


def not_understood(signal: str, error: ValueError) -> str:
    """The message of the pause that follows."""
    problem = f"The signal {signal} was not understood: {str(error).rstrip('.')}"
    return problem if problem.endswith("?") else f"{problem}."


def refuse_unknown(name: str, known: Sequence[str]) -> NoReturn:
    raise InputError(f"there is no such signal; {suggestion(name, list(known))}")


def note_target(target: str) -> None:
    """Clients find a rollout by this memo, whatever its workflow ID."""
    if target != workflow.memo().get(MEMO_KEY):
        workflow.upsert_memo({MEMO_KEY: target})


def with_origin(progress: Progress) -> Progress:
    """Who started it and why, from the memos, which continue-as-new keeps. And which worker answers."""
    by, note = (text_of(workflow.memo().get(key)) for key in (BY_MEMO, REASON_MEMO))
    return progress.but(worker_version=_VERSION, started_by=by, note=note)
