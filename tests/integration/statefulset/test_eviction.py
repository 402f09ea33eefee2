"""Evictions that the API server refuses: PodDisruptionBudgets, and a webhook that is down."""

import socket
from asyncio import gather

from steadyroll.sandbox.api import ApiError
from tests.support.waiting import until

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


async def test_a_disruption_budget_narrows_the_window_and_delete_does_not_ask_it(cluster, roll):
    async def case(removal):
        await cluster.make_set(removal, 3)
        await cluster.make_pdb(removal)
        await cluster.set_image(removal, "app:v2", hold_boot=True)
        return await roll(name=removal, maxUnavailable=3, removal=removal)

    evicting, _ = await gather(case("evict"), case("delete"))
    await evicting.until("PodDisruptionBudget evict", inFlight=["evict-2"])
    for ordinal in (2, 1, 0):
        await cluster.wait_pod(f"delete-{ordinal}", "unready")
        await cluster.let_boot(f"evict-{ordinal}")
    await evicting.ends("Completed")

    audit = await cluster.audit()
    assert (audit.peak_unavailable("evict"), audit.peak_unavailable("delete")) == (1, 3)


async def test_a_lasting_refusal_blocks_with_the_way_out_and_never_falls_back_to_deleting(cluster, roll):
    async def blocked(name, *mentions, **spec):
        run = await roll(name=name, images={"main": "app:v2"}, **spec)
        message = (await run.until(phase="Blocked", reason="DisruptionBudget"))["message"]
        assert all(each in message for each in (*mentions, "removal: delete")), message
        assert (await cluster.audit()).only(name).removed == []
        tries = [event.activity_task_scheduled_event_attributes.activity_type.name for event in await run.events()]
        assert 1 < tries.count("delete_pods") < 15
        await run.signal("configure", {"removal": "delete"})
        assert (await run.result())["phase"].startswith("Completed")

    async def all_crash():
        await cluster.make_set("crashing", 2)
        await gather(*(cluster.break_pod(f"crashing-{ordinal}", "crash") for ordinal in (0, 1)))
        await cluster.make_pdb("crashing")
        await blocked("crashing", "PodDisruptionBudget crashing", "unhealthyPodEvictionPolicy")

    async def two_budgets():
        await cluster.make_set("twice", 2)
        await gather(*(cluster.make_pdb(name, selector={"app": "twice"}) for name in ("first", "second")))
        await blocked("twice", "first", "second")

    async def spent_by_maintenance():
        await cluster.make_set("drained", 2)
        await cluster.drain("drained-0")
        await cluster.make_pdb("drained")
        await blocked("drained", "drained-0", "maintenance", maintenance=[0])

    await gather(all_crash(), two_budgets(), spent_by_maintenance())


async def test_the_error_of_a_webhook_that_is_down_is_shown_and_the_rollout_goes_on(cluster, roll):
    async def refuses():
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "cache-0"}}
        try:
            await cluster.api.create(cluster.path("pods", "cache-0/eviction"), eviction, dryRun="All")
        except ApiError as error:
            return error.status == 500

    await cluster.make_set("cache", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        webhook = {
            "name": "evictions.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}"},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}
            ],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        await cluster.api.create(WEBHOOKS, {"metadata": {"name": cluster.namespace}, "webhooks": [webhook]})
        try:
            await until(refuses)
            run = await roll(restart=True)
            await run.until("evictions.example.com", phase="Blocked")
            assert (await cluster.audit()).removed == []
        finally:
            await cluster.api.delete(f"{WEBHOOKS}/{cluster.namespace}")
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["cache-0"]
