"""The errors of the client."""


class UnreachableError(Exception):
    """Temporal, or a worker, does not answer."""


class NoWorkerError(UnreachableError):
    """Temporal answers, but no worker does."""


class NotFoundError(Exception):
    """The target has no rollout that Temporal remembers."""


class ConflictError(Exception):
    """The target has an open rollout with other input."""


class ClosedError(Exception):
    """The rollout has ended, so it cannot be steered."""
