"""The Lease: who drives a target, and what the next driver must know."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from steadyroll.model.ledger import Attempt, Entry, SetRecord
from steadyroll.model.stored import Stored


class Holder(Stored):
    temporal_namespace: str
    workflow_id: str
    run_id: str


class Record(Stored):
    """Stored as JSON in the Lease's annotation `steadyroll/record`."""

    format: Literal[1] = 1
    holder: Holder
    attempts: tuple[Attempt, ...] = ()
    entries: tuple[Entry, ...] = ()
    sets: Mapping[str, SetRecord] = Field(default_factory=dict)


@dataclass(frozen=True)
class Lease:
    name: str
    # None where there is no Lease yet.
    version: str | None = None
    held: bool = False
    # A released Lease keeps its record.
    record: Record | None = None
    annotations: Mapping[str, str] = field(default_factory=dict)
    # Why it has a record that cannot be read.
    unreadable: Literal["later release", "damaged"] | None = None
