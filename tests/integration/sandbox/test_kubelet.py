"""The simulated kubelet, beside the real controllers."""

import pytest

from steadyroll.sandbox.behaviour import HOLD_SECONDS, STOP_SECONDS
from tests.support.recorder import ready_condition
from tests.support.waiting import until


def container(pod):
    return pod["status"].get("containerStatuses", [{}])[0]


async def test_kubernetes_rolls_a_set_by_itself(cluster):
    await cluster.make_set("cache", 3, strategy="RollingUpdate", policy="OrderedReady", boot=0.3)
    before = await cluster.mark()
    await cluster.set_image("cache", "app:v2")
    await cluster.wait_ready("cache", image="app:v2")

    audit = await cluster.audit()
    assert audit.removed == ["cache-2", "cache-1", "cache-0"]
    assert audit.peak_unavailable("cache") == 1
    audit.assert_max_unavailable(1)
    audit.assert_spacing(0.3)
    audit.assert_nothing_removed(end=before)
    with pytest.raises(AssertionError):
        audit.assert_nothing_removed(start=before)
    with pytest.raises(AssertionError):
        audit.assert_delay(60)


async def test_kubernetes_own_max_unavailable_is_on(cluster):
    made = await cluster.make_set("cache", 0, strategy="RollingUpdate", max_unavailable=2)
    assert made["spec"]["updateStrategy"]["rollingUpdate"]["maxUnavailable"] == 2


@pytest.mark.parametrize(
    ("tag", "phase", "waiting"),
    [("crash", "Running", "CrashLoopBackOff"), ("missing", "Pending", "ImagePullBackOff"), ("hang", "Running", None)],
)
async def test_a_bad_image_is_never_ready(cluster, tag, phase, waiting):
    await cluster.make_set("bad", 1, image=f"app:{tag}", boot=0, wait=False)
    await cluster.make_set("good", 1)

    async def settled():
        pod = await cluster.wait_pod("bad-0", "unready")
        assert pod["status"]["phase"] == phase
        assert container(pod)["state"].get("waiting", {}).get("reason") == waiting
        return pod

    pod = await until(settled)
    assert ready_condition(pod)["status"] == "False"
    assert ready_condition(pod)["lastTransitionTime"] == pod["status"]["startTime"]


@pytest.mark.parametrize(("how", "state", "restarts"), [("unready", "running", 0), ("crash", "waiting", 1)])
async def test_a_pod_breaks_and_heals_in_place(cluster, how, state, restarts):
    await cluster.make_set("cache", 1, boot=0)
    await cluster.break_pod("cache-0", how)
    pod = await cluster.get("pods", "cache-0")
    assert (list(container(pod)["state"]), container(pod)["restartCount"]) == ([state], restarts)
    assert ready_condition(pod)["lastTransitionTime"] > pod["status"]["startTime"]

    await cluster.heal_pod("cache-0")
    assert [event.state for event in (await cluster.audit()).events] == ["unready", "ready", "unready", "ready"]


async def test_a_terminating_pod_says_ready_and_holds_its_claim(cluster):
    await cluster.make_set("cache", 1, stop=HOLD_SECONDS, claims=["data"])
    await cluster.delete("persistentvolumeclaims", "data-cache-0")
    await cluster.scale("cache", 0)
    assert ready_condition(await cluster.wait_pod("cache-0", "terminating"))["status"] == "True"
    assert await cluster.get("persistentvolumeclaims", "data-cache-0")

    async def claim_is_gone():
        return not await cluster.list("persistentvolumeclaims")

    await cluster.annotate("cache-0", {STOP_SECONDS: "0"}, "pods")
    await until(claim_is_gone)


async def test_a_pod_that_outlasts_its_grace_period_is_killed(cluster):
    await cluster.make_set("cache", 1, stop=600)
    uid = (await cluster.get("pods", "cache-0"))["metadata"]["uid"]
    await cluster.kubectl("delete", "pod", "cache-0", "--grace-period=1")
    await cluster.recorder.sync()
    last = cluster.recorder.by_uid[uid]
    assert (last["status"]["phase"], container(last)["state"]["terminated"]["exitCode"]) == ("Failed", 137)
    assert ready_condition(last)["status"] == "False"


async def test_a_drained_ordinal_stays_down_across_recreation(cluster):
    await cluster.make_set("cache", 2)
    await cluster.drain("cache-1")
    await cluster.delete("pods", "cache-1")
    await until(lambda: "Unschedulable" in str(cluster.recorder.pods.get("cache-1")))
    assert (await cluster.get("pods", "cache-1"))["status"]["phase"] == "Pending"

    await cluster.undrain("cache-1")
    await cluster.wait_ready("cache")
    assert (await cluster.audit()).removed == ["cache-1"]
