"""A takeover leaves nothing behind that a real `helm upgrade` trips over."""

import pytest
import yaml

from tests.support import manifests


@pytest.fixture
def upgrade(cluster, tmp_path):
    """Installs or upgrades a release of one set. Its manifest has these `spec` fields, and no other strategy."""

    async def upgrade(image, **spec):
        sts = manifests.statefulset("cache", 2, policy="OrderedReady", image=image)
        del sts["spec"]["updateStrategy"], sts["spec"]["volumeClaimTemplates"]
        sts["spec"] |= spec
        (tmp_path / "templates").mkdir(exist_ok=True)
        (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: cache\nversion: 1.0.0\n")
        (tmp_path / "templates/set.yaml").write_text(yaml.safe_dump(sts))
        await cluster.helm("upgrade", "--install", "cache", str(tmp_path))

    return upgrade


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
