"""What only real pods can show of a rollout."""

from tests.support import rollouts


async def test_a_release_that_crashes_costs_one_pod_and_its_fix_rolls_out(cluster, app, temporal, worker):
    # Without a probe, a crashing container is Ready each time that it runs. Only the delay holds the rollout then.
    body = app.statefulset("cache", 3)
    del body["spec"]["template"]["spec"]["containers"][0]["readinessProbe"]
    await cluster.api.create(cluster.path("statefulsets"), body)
    await cluster.wait_ready("cache")
    await cluster.set_image("cache", app.V2)

    run = await rollouts.start(cluster, temporal, worker.task_queue, delay="1h", readyTimeout="5s")
    await cluster.wait_pod("cache-2", image=app.V2)
    await app.break_pod(cluster, "cache-2", "crash")
    await run.until("last exited with code 1")
    # A pod that has been Ready stalls only after readyTimeout plus the delay.
    await run.signal("configure", {"delay": "20s"})
    await run.until("last exited with code 1", phase="Stalled")
    assert (await cluster.audit()).removed == ["cache-2"]

    await cluster.set_image("cache", app.V3)
    await cluster.wait_pod("cache-2", image=app.V3)
    await run.signal("configure", {"delay": "1s"})
    await run.ends("Completed")
    await cluster.wait_ready("cache", image=app.V3)
    audit = await cluster.audit()
    assert audit.removed == ["cache-2", "cache-2", "cache-1", "cache-0"]
    assert audit.peak_unavailable("cache") == 1
    audit.assert_max_unavailable(1, delay=1)
