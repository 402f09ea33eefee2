"""A real `helm upgrade` trips over neither a takeover nor the documented switch to OnDelete."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.support import manifests


@pytest.fixture
def upgrade(cluster, tmp_path):
    """Installs or upgrades a release of one set. Its manifest has these `spec` fields, and no other strategy."""

    async def upgrade(image, *flags, tool="helm", check=True, **spec):
        sts = manifests.statefulset("cache", 2, policy="OrderedReady", image=image)
        del sts["spec"]["updateStrategy"], sts["spec"]["volumeClaimTemplates"]
        sts["spec"] |= spec
        (tmp_path / "templates").mkdir(exist_ok=True)
        (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: cache\nversion: 1.0.0\n")
        (tmp_path / "templates/set.yaml").write_text(yaml.safe_dump(sts))
        if tool == "helm":
            return await cluster.helm("upgrade", "--install", "cache", str(tmp_path), *flags, check=check)
        return await cluster.kubectl(*tool.split(), "-f", str(tmp_path / "templates"), *flags, check=check)

    return upgrade


def documented_switch():
    """The arguments of the patch, and the fields for the manifest."""
    page = (Path(__file__).parents[3] / "docs/install.md").read_text()
    section = page.partition("## Switch a set to OnDelete")[2]
    patch, manifest, *_ = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    return shlex.split(patch.replace("\\\n", "").replace("-n shop", ""))[1:], yaml.safe_load(manifest)["spec"]


OLD = {
    "no strategy": {},
    "spelt out": {"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}},
}


@pytest.mark.parametrize("old", OLD.values(), ids=OLD)
@pytest.mark.parametrize("tool", ["helm", "apply", "apply --server-side"])
async def test_the_documented_steps_switch_a_live_set_to_on_delete_and_back(cluster, upgrade, tool, old):
    patch, new = documented_switch()
    await upgrade("app:v1", tool=tool, **old)
    await cluster.wait_ready()
    if not old:
        assert "only allowed for" in (await upgrade("app:v1", tool=tool, check=False, **new)).stderr

    await cluster.kubectl(*patch)
    await upgrade("app:v2", tool=tool, **new)
    await cluster.observed("statefulsets", "cache")
    assert await cluster.strategy() == {"type": "OnDelete"}
    assert (await cluster.audit()).removed == []

    force = [] if tool == "apply" else ["--force-conflicts"]
    await upgrade("app:v2", *force, tool=tool, updateStrategy={"type": "RollingUpdate"})
    await cluster.wait_ready(image="app:v2")


async def test_helm_upgrades_after_a_rollout_that_wrote_the_image_and_the_strategy(cluster, roll, upgrade):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}
    await upgrade("app:v1", updateStrategy=strategy)
    await cluster.wait_ready()
    await (await roll(images={"main": "app:v2"})).ends("Completed")
    await upgrade("app:v3", updateStrategy=strategy)
    await cluster.wait_ready(image="app:v3")


async def test_an_image_that_helm_brings_while_deferred_reaches_the_other_pods(cluster, roll, upgrade):
    await upgrade("app:v1")
    await cluster.wait_ready()
    await cluster.drain("cache-0")
    run = await roll(images={"main": "app:v2"}, maintenance=[0])
    await run.until(phase="Deferred")

    await upgrade("app:v3")
    await cluster.wait_pod("cache-1", image="app:v3")
    await run.until(phase="Deferred")
    assert (await cluster.audit()).removed == ["cache-1", "cache-1"]
    await cluster.undrain("cache-0")
    await run.signal("remove_maintenance", 0)
    await run.ends("Completed")
    await cluster.wait_ready(image="app:v3")
    assert (await cluster.strategy())["type"] == "RollingUpdate"
