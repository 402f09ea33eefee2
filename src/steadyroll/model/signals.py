"""The payloads of signals."""

from typing import Annotated, Self

from pydantic import Field

from steadyroll.model.base import Input
from steadyroll.model.durations import Timeout
from steadyroll.model.names import Pods

Remark = Annotated[str, Field(max_length=1024)]


class Note(Input):
    """For `pause` and `resume`."""

    reason: Remark = ""

    @classmethod
    def of(cls, payload: object) -> Self:
        return cls.parse(payload if isinstance(payload, dict) else {"reason": payload})


class Maintenance(Input):
    """For `add_maintenance` and `remove_maintenance`."""

    pods: Annotated[Pods, Field(min_length=1)]
    duration: Timeout | None = None
    reason: Remark = ""

    @classmethod
    def of(cls, payload: object) -> Self:
        return cls.parse(payload if isinstance(payload, dict) else {"pods": payload})
