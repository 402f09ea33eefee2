"""The worker controller gives a resource's `minReadySeconds` only to Deployments that it creates later."""

import pytest

from steadyroll.worker_deployment.preview import preview_versions
from steadyroll.worker_deployment.snapshot import VersionsSnapshot
from tests.unit.worker_deployment.builders import RECREATE, START, Scene, resource, version


def scene_with(seconds, *versions, **spec):
    return Scene(*versions, resources=(resource(deprecated=["v0"], min_ready_seconds=seconds),), **spec)


def test_running_versions_get_it_before_any_restart():
    scene = scene_with(7, version("v0", paced=False), version("v1", min_ready_seconds=3), restart=True)
    decision = scene.plan()
    assert {each.uid: each.min_ready_seconds for each in decision.step.versions} == {"v0": 7, "v1": 7}
    assert decision.progress.warnings == ()
    scene.wrote(decision.step)
    for build_id in ("v0", "v1"):
        scene.change(build_id, min_ready_seconds=7)
    assert scene.plan().step.kind == "restart"


@pytest.mark.parametrize("fields", [{"min_ready_seconds": 7}, {"min_ready_seconds": 30}, RECREATE])
def test_it_is_only_ever_raised_and_not_under_recreate(fields):
    assert scene_with(7, version(**fields)).plan().progress.phase == "Enforcing"


def test_a_value_that_kubernetes_would_refuse_is_named_and_holds_back_no_limit():
    decision = scene_with(600, version(max_unavailable="25%", paced=False)).plan()
    [written], [warning] = decision.step.versions, decision.progress.warnings
    assert "minReadySeconds" not in written.model_dump()
    assert "less than 600" in warning


def test_a_preview_shows_it():
    scene = scene_with(7, version(paced=False))
    snapshot = VersionsSnapshot(resources=scene.resources, deployments=tuple(scene.versions.values()))
    preview = preview_versions(scene.state.spec, snapshot, START)
    assert preview.writes == ("Give orders-v1 maxUnavailable 5% and minReadySeconds 7.",)
    assert preview.progress.warnings == ()
