"""Which lookups of a preview go to the real cluster, and what is assumed for the others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from steadyroll.core.lookups import CanI, HolderStatus, Lookup, LookupNeeded
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.lookups import (
    Admission,
    Ask,
    CreationRefusal,
    DryRun,
    EvictionRefusal,
    MayStartOn,
    TemplateChange,
    TightestQuota,
)
from steadyroll.statefulset.preview_cluster import PLAYED_UID

_ASSUMED: Mapping[type, object] = {
    CanI: True,
    HolderStatus: "closed",
    CreationRefusal: None,
    DryRun: Admission(),
    TightestQuota: None,
    EvictionRefusal: None,
    MayStartOn: True,
    TemplateChange: (),
}
# For each set. Its pods differ only in their names, and each dry run is a request.
_MOST_DRY_RUNS = 10


class PreviewLookups:
    def __init__(self, images: Mapping[str, str]) -> None:
        self.results: dict[Lookup[object], object] = {}
        # The caller may not create pods, so its dry runs showed nothing.
        self.untried = False
        # Who is taken to lead, once the real pods are no longer asked.
        self.leader: str | None = None
        self._images = tuple(images.items())
        self._played = False
        # By set, the pods whose replacement has been tried.
        self._dry_runs: dict[str, set[str]] = {}

    def take(self, found: Mapping[Lookup[object], object]) -> None:
        """Dry runs and the pods' answers are left to `resolve`, since they do not always apply as they are."""
        self.results = {key: each for key, each in found.items() if not isinstance(key, DryRun | Ask)} | self.results

    def resolve(self, lookups: Sequence[Lookup[object]], found: Mapping[Lookup[object], object]) -> None:
        """Raises `LookupNeeded` for those that the cluster must answer, and that are not in `found`."""
        asked = {each: self._in_the_cluster(each) for each in lookups}
        if unknown := [each for each in asked.values() if each and each not in found]:
            raise LookupNeeded(unknown) from None
        self.results |= {
            each: self._learn(real, found[real]) if real else self._assumed(each) for each, real in asked.items()
        }

    def stop_asking_pods(self, leader: str | None) -> None:
        """Once a step has been played, the real pods' answers no longer apply."""
        self._played, self.leader = True, leader or self.leader
        self.results = {key: each for key, each in self.results.items() if not isinstance(key, Ask)}

    def _in_the_cluster(self, lookup: Lookup[object]) -> Lookup[object] | None:
        """What to ask the cluster, which has none of the writes that were played. None if the result is assumed."""
        if isinstance(lookup, Ask):
            # A repair may come before the leader is first read.
            finds_leader = lookup.purpose == "leader" and self.leader is None and not lookup.uid.startswith(PLAYED_UID)
            return lookup if finds_leader or not self._played else None
        if not isinstance(lookup, DryRun | TightestQuota):
            return None if type(lookup) in _ASSUMED else lookup
        replacement = lookup.replacement
        tried = self._dry_runs.setdefault(replacement.set_uid, set())
        if len(tried) >= _MOST_DRY_RUNS and replacement.pod not in tried:
            return None
        tried.add(replacement.pod)
        return replace(lookup, replacement=replace(replacement, images=self._images))

    def _assumed(self, lookup: Lookup[object]) -> object:
        if isinstance(lookup, Ask):
            return Answer(passed=lookup.purpose != "leader" or lookup.pod == self.leader)
        return _ASSUMED[type(lookup)]

    def _learn(self, lookup: Lookup[object], answer: object) -> object:
        if isinstance(lookup, DryRun) and isinstance(answer, Admission) and not answer.tried:
            self.untried = True
            return Admission()
        return answer
