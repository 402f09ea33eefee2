"""The base of everything that one worker stores and another reads: in a workflow's history, or on a Lease."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ConfigDict, ValidationError

from steadyroll.model.base import Frozen


class Stored(Frozen):
    """Refuses unknown fields. They come from a later release, and dropping one could cost a pod."""

    model_config = ConfigDict(extra="forbid")


def is_from_later_release(error: ValidationError) -> bool:
    return any(each["type"] == "extra_forbidden" or each["loc"] == ("format",) for each in error.errors())


@contextmanager
def refusing_later_releases() -> Iterator[None]:
    """The task fails with a clear message, and Temporal offers it again until a worker can read it."""
    try:
        yield
    except ValidationError as error:
        if not is_from_later_release(error):
            raise
        field = ".".join(map(str, error.errors()[0]["loc"]))
        raise RuntimeError(
            f"A later release of steadyroll has written this rollout's state ({field}), so this worker leaves the "
            "rollout to a newer one. Upgrade the worker."
        ) from None
