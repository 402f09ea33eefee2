"""The parts of a snapshot of the cluster that every kind of rollout has."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

from steadyroll.core.lookups import Lookup, LookupNeeded
from steadyroll.model import keys

A = TypeVar("A")


@dataclass(frozen=True, slots=True)
class Owner:
    api_version: str
    kind: str
    name: str
    uid: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Resource:
    name: str
    uid: str
    version: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    # The controlling owner.
    owner: Owner | None = None
    terminating: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(Resource):
    """An object that people configure with steadyroll's labels and annotations."""

    annotations: Mapping[str, str] = field(default_factory=dict)
    generation: int = 1

    def setting(self, key: str) -> str | None:
        """A label, else the annotation: some charts allow only one of the two."""
        return self.labels.get(key, self.annotations.get(key))

    @property
    def paused_by_annotation(self) -> bool:
        """Any value but `false` pauses, so that a typo errs on the safe side."""
        values = (where.get(keys.PAUSED, "") for where in (self.labels, self.annotations))
        return any(value.strip().lower() not in ("", "false") for value in values)

    def misspelt_keys(self, kind: str) -> list[str]:
        """A sentence for each."""
        return [
            f"{kind} {self.name} has the unknown key {key}. {way}, or remove it."
            for key in (*self.labels, *self.annotations)
            if (way := keys.correction(key))
        ]

    @property
    def auto(self) -> bool:
        return (self.setting(keys.AUTO) or "").strip().lower() == "true"

    @property
    def change(self) -> str | None:
        """A fingerprint of what the watcher starts one rollout for, or None if it does not manage this object."""
        return self._fingerprint() if self.auto else None

    def _fingerprint(self, *template: str) -> str:
        # Leases store it, so another formula would make every cancelled rollout start again.
        facts = (self.uid, *template, self.annotations.get(keys.SPEC, ""))
        return hashlib.sha256("\0".join(facts).encode()).hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class BaseSnapshot:
    lookup_results: Mapping[Lookup[object], object] = field(default_factory=dict)
    # Read just now, rather than from a watch, which may lag.
    fresh: bool = False

    def lookup(self, lookup: Lookup[A]) -> A:
        return self.lookup_all([lookup])[0]

    def lookup_all(self, lookups: Iterable[Lookup[A]]) -> list[A]:
        """The results, or `LookupNeeded`, on which the caller of the planner looks them up and plans again."""
        asked = list(lookups)
        if missing := [lookup for lookup in asked if lookup not in self.lookup_results]:
            raise LookupNeeded(missing)
        return [cast(A, self.lookup_results[lookup]) for lookup in asked]
