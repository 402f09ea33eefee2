"""Watches the pods of some StatefulSets, and as few others as it can."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack

from steadyroll.kube.informer import Informer, ListWatch, SharedInformers
from steadyroll.kube.kinds import PODS
from steadyroll.kube.parse import POD_NAME_LABEL, parse_pod
from steadyroll.statefulset.snapshot import Pod, StatefulSet

# Each watch keeps a connection. Past this many in a namespace, further sets share one watch of every set's pods.
MAX_WATCHES = 20

_OF_EVERY_SET = ListWatch(PODS, parse_pod, POD_NAME_LABEL)


def watched_pods(shared: SharedInformers, namespace: str, sts: StatefulSet) -> Mapping[str, Pod]:
    """What a watch that is open anyway has of the set. It may be out of date."""
    informers = shared.running(PODS, namespace).values()
    return next((each.by_owner[sts.uid] for each in informers if sts.uid in each.by_owner), {})


class PodInformers:
    """Call `close` when done."""

    def __init__(self, shared: SharedInformers, namespace: str, handler: Callable[[Pod | None], None]) -> None:
        self._shared, self._namespace, self._handler = shared, namespace, handler
        # By the set's UID. A set's selector never changes.
        self._watched: dict[str, tuple[Informer[Pod], ExitStack]] = {}

    @property
    def informers(self) -> Sequence[Informer[Pod]]:
        return list(dict.fromkeys(informer for informer, _ in self._watched.values()))

    def watch(self, sets: Iterable[StatefulSet]) -> None:
        """These sets, in place of the former ones."""
        wanted = {sts.uid: sts for sts in sets}
        for uid in self._watched.keys() - wanted.keys():
            self._watched.pop(uid)[1].close()
        for uid, sts in wanted.items():
            if uid not in self._watched:
                stack = ExitStack()
                subscription = self._shared.subscribe(self._list_watch(sts), self._namespace, self._handler)
                self._watched[uid] = stack.enter_context(subscription), stack

    def of(self, sts: StatefulSet) -> Mapping[str, Pod]:
        """By name. Empty for a set that is not watched."""
        return self._watched[sts.uid][0].by_owner.get(sts.uid, {}) if sts.uid in self._watched else {}

    def close(self) -> None:
        self.watch(())

    def _list_watch(self, sts: StatefulSet) -> ListWatch[Pod]:
        own, running = ListWatch(PODS, parse_pod, sts.selector), self._shared.running(PODS, self._namespace)
        return own if sts.selector and (own in running or len(running) < MAX_WATCHES) else _OF_EVERY_SET
