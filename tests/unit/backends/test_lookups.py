from types import SimpleNamespace

from steadyroll.backends import lookups
from steadyroll.core.snapshot import BaseSnapshot
from steadyroll.model.actions import Exec
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.lookups import Ask


async def test_after_a_pod_that_hangs_the_quick_ones_are_asked_again_once(monkeypatch):
    now, asked = [0], []

    async def run_in_pod(api, namespace, pod, *_):
        asked.append(pod)
        now[0] += 25 * pod.startswith("hung")
        return Answer(passed=pod == "quick" and now[0] == 0, slow=pod != "quick")

    def decide(known):
        snapshot = BaseSnapshot(lookup_results=known)
        return [snapshot.lookup(Ask(pod, "", Exec(command=("x",)), "turn")) for pod in ("quick", "hung", "hung too")]

    monkeypatch.setattr(lookups, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(lookups, "run_in_pod", run_in_pod)
    answers = await lookups.LookupCache(None, "default").resolve(decide)
    assert asked == ["quick", "hung", "quick", "hung too"]
    assert not answers[0].passed
