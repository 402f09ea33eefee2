"""Each judge of a feature can fail: `pytest tests/faults/chaos/check_judges.py`. It is too slow for `make test`."""

import asyncio
import shutil
from dataclasses import replace

from tests.faults.chaos import waves
from tests.faults.chaos.features import Features
from tests.faults.chaos.stage import Stage
from tests.faults.chaos.test_schedules import at_the_start, broken_promises, schedule
from tests.support.members import annotation
from tests.support.worker import ROOT


def without(*keys):
    async def change(play):
        for key in keys:
            del play.person.spec[key]

    return change


def annotated(text):
    return lambda play: play.cluster.annotate("cache", {"steadyroll/spec": text})


def in_waves(waves_of):
    async def change(play):
        first, second = play.person.spec["waves"]
        play.person.spec["waves"] = waves_of(*first["targets"], *second["targets"])

    return change


async def missed(stage, cases):
    """The promises that a case should have broken and did not, with those that it broke."""
    found = await asyncio.gather(*(broken_promises(stage, *case) for case in cases.values()))
    return {promise: broken for promise, broken in zip(cases, found, strict=True) if promise not in broken}


async def test_a_rollout_that_is_not_told_of_a_feature_is_caught(sandbox):
    def plain(**features):
        return schedule("plain", **features)

    cases = {
        "checks": (plain(checks=True), annotated(None)),
        "before": (plain(hooks=True), annotated(None)),
        "after": (plain(hooks=True), annotated("hooks: {before: {http: {port: 80, path: /drain}}}")),
        "handover": (plain(leader="action", step_down=True), annotated(annotation(Features(leader="action")))),
        "last": (plain(leader="selector"), leader_first),
        "one zone": (replace(plain(zones=True, replicas=4), budget=3), without("zoneLabel", "setDelay")),
        "set delay": (plain(zones=True, set_delay=3600), without("setDelay")),
        "only": (plain(only=("cache-0",)), without("only")),
        "windows": (plain(window="closed"), without("windows")),
    }
    async with Stage.create(sandbox) as stage:
        assert not await missed(stage, cases)


async def leader_first(play):
    await annotated(None)(play)
    pods = (pod["metadata"] for pod in await play.cluster.list("pods"))
    play.person.spec["last"] = [pod["name"] for pod in pods if pod["labels"].get("role") != "leader"]


async def test_waves_that_differ_from_their_schedule_are_caught(sandbox, monkeypatch):
    monkeypatch.setattr(waves, "SOAK", 3600)
    good, bad = schedule("waves", replicas=2), schedule("waves", replicas=2, failing_wave=True)
    cases = {
        "approval": (good, in_waves(lambda a, b, c: [{"targets": [a]}, {"targets": [b, c]}])),
        "soak": (good, in_waves(lambda a, b, c: [{"targets": [a]}, {"targets": [b, c], "approve": True}])),
        "undo order": (bad, in_waves(lambda a, b, c: [{"targets": [b]}, {"targets": [a]}, {"targets": [c]}])),
    }
    async with Stage.create(sandbox) as stage:
        assert not await missed(stage, cases)


async def test_a_worker_that_rests_too_deeply_is_caught(sandbox, tmp_path):
    for name in ("src", "activities", "workflows"):
        shutil.copytree(ROOT / name, tmp_path / name, symlinks=True)
    shutil.copy(ROOT / "worker.py", tmp_path)
    for file, right, wrong in (
        # It rests with a pod in flight, and at rest it sleeps through every change.
        ("src/steadyroll/core/rest.py", "if replacing or restarting", "if restarting"),
        ("activities/wait_loop.py", "            source.changed.clear()\n", _SLEEPS),
    ):
        text = (tmp_path / file).read_text()
        assert right in text, f"{file} has changed."
        (tmp_path / file).write_text(text.replace(right, wrong))
    cases = {
        "failover": (schedule("plain", at_the_start("delayed removal", "stuck pod")), without()),
        "waking": (schedule("plain", at_the_start("delayed removal", "spent disruption budget")), without()),
    }
    async with Stage.create(sandbox, tmp_path) as stage:
        assert not await missed(stage, cases)


_SLEEPS = "            await asyncio.sleep(45 * context.at_rest)\n            source.changed.clear()\n"
