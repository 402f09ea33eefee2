"""What a rollout costs while it waits."""

from urllib.parse import parse_qs, urlsplit

from steadyroll.core.rest import HEARTBEAT_TIMEOUT_AT_REST
from steadyroll.kube.parse import POD_NAME_LABEL
from steadyroll.kube.pod_informers import MAX_WATCHES
from tests.support.manifests import statefulset
from tests.support.waiting import until


def pod_selectors(proxy):
    urls = [urlsplit(each.path) for each in proxy.requests if each.method in ("GET", "WATCH")]
    return {parse_qs(url.query)["labelSelector"][0] for url in urls if url.path.endswith("/pods")}


async def is_at_rest(run):
    pending = (await run.handle.describe()).raw_description.pending_activities
    timeouts = [each.activity_options.heartbeat_timeout.ToTimedelta() for each in pending]
    return timeouts == [HEARTBEAT_TIMEOUT_AT_REST]


async def test_a_rollout_comes_to_rest_and_still_hears_signals_and_the_cluster(cluster, start_worker, roll_own, proxy):
    names = ("delayed", "deferred", "blocked", "booting")
    await start_worker(kubeconfig=proxy.kubeconfig)
    for name in (*names, "other"):
        await cluster.make_set(name, 2)
    await cluster.make_pdb("blocked", maxUnavailable=0)
    images = {"main": "app:v2"}
    delayed = await roll_own(name="delayed", images=images, delay="1h")
    deferred = await roll_own(name="deferred", images=images, maintenance=[0], waitForMaintenance=True)
    blocked = await roll_own(name="blocked", images=images)
    booting = await roll_own(name="booting", images={"main": "app:hang"})

    for run in (delayed, deferred, blocked):
        await until(lambda run=run: is_at_rest(run), 90, show=run.progress, interval=1)
    assert not await is_at_rest(booting)
    assert pod_selectors(proxy) == {f"app={name}" for name in names}

    await delayed.signal("configure", {"delay": "0s"})
    await deferred.signal("remove_maintenance", 0)
    await cluster.delete("poddisruptionbudgets", "blocked")
    for run in (delayed, deferred, blocked):
        await run.ends("Completed")
    audit = await cluster.audit()
    audit.assert_max_unavailable(1)
    audit.assert_no_pod_removed_twice()


async def test_a_group_and_a_selector_without_values_read_only_their_own_pods(cluster, start_worker, roll_own, proxy):
    made = statefulset("cache", 1, labels={"steadyroll/group": "zones"}, pod_labels={"mine": "yes"})
    terms = [("mine", "Exists", []), ("other", "DoesNotExist", []), ("app", "NotIn", ["a", "b"])]
    expressions = [{"key": key, "operator": operator, "values": values} for key, operator, values in terms]
    made["spec"]["selector"] = {"matchExpressions": expressions}
    await cluster.apply(made)
    await cluster.wait_ready()
    await start_worker(kubeconfig=proxy.kubeconfig)
    await (await roll_own(images={"main": "app:v2"})).ends("Completed")
    assert await cluster.images() == {"cache-0": "app:v2"}
    of_the_group = {f"{POD_NAME_LABEL},{key}=zones" for key in ("steadyroll/group", "rollout-group")}
    assert pod_selectors(proxy) == {"mine,!other,app notin (a,b)", *of_the_group}


async def test_many_sets_of_a_namespace_share_one_watch(cluster, start_worker, proxy):
    names = [f"set{number}" for number in range(MAX_WATCHES + 2)]
    for name in names:
        await cluster.make_set(name, 1, labels={"steadyroll/auto": "true"}, wait=False)
    await cluster.wait_ready(names[-1])
    await start_worker("--watch", cluster.namespace, kubeconfig=proxy.kubeconfig)
    # The first has a watch of its own, and the last in the list has not.
    for name in (min(names), max(names)):
        await cluster.set_image(name, "app:v2")
        await cluster.wait_ready(name, image="app:v2")
    watches = {each.path.partition("labelSelector=")[2] for each in proxy.requests if each.method == "WATCH"} - {""}
    assert len(watches) == MAX_WATCHES + 1
