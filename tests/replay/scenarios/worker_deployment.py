"""A WorkerDeployment: limits, a restart whose reply is lost, each signal, drift, and the resource's deletion."""

from tests.support.worker_deployments import Orders


async def play(stage):
    orders = await Orders.create(stage.cluster, {"v1": 2})
    run = await orders.start(stage.temporal, stage.worker.task_queue, restart=True)
    await run.until("Restarted orders-v1", phase="Enforcing")

    await run.signal("pause")
    await orders.add_version("v2")
    await run.signal("configure", {"maxUnavailablePerVersion": "50%"})
    await run.until(phase="Paused", pendingSignals=0)
    await run.signal("resume")
    await orders.limited("v2", "50%")
    await orders.drift("v1")
    await orders.limited("v1", "50%")
    await run.until(phase="Enforcing")

    stage.proxy.drop_reply("PATCH", "deployments/orders-v2")
    await run.signal("restart", {"buildIds": ["v2"]})
    await run.until("Restarted orders-v2", phase="Enforcing")

    await stage.cluster.api.delete(orders.path)
    await run.ends("Completed", reason="ResourceDeleted")
    return run.handle
