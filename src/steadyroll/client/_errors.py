"""The errors of the client."""

from collections.abc import Sequence


class UnreachableError(Exception):
    """Temporal, or a worker, does not answer."""


class NoWorkerError(UnreachableError):
    """Temporal answers, but no worker does."""


class NotFoundError(Exception):
    """The target has no rollout that Temporal remembers."""


class ConflictError(Exception):
    """The target has an open rollout that cannot do what is asked. `fields` names the input that differs, if any."""

    def __init__(self, message: str = "", fields: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.fields = tuple(fields)


class ClosedError(Exception):
    """The rollout has ended, so it cannot be steered."""
