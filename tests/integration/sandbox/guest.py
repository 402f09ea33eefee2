"""Run by test_lifecycle: uses a sandbox of its own, restarts both servers, and waits to be killed."""

import asyncio

from temporalio.client import Client

from steadyroll.sandbox import Sandbox
from tests.support.cluster import Cluster


async def main():
    options = {"ui": True, "temporal_on_disk": True, "api_server_flags": ["--watch-cache=false"]}
    async with Sandbox.start(**options) as box, Cluster.create(box) as cluster:
        await cluster.make_set("cache", 1)
        await cluster.kubectl("get", "pods")
        await cluster.temporal("workflow", "start", "--type=Any", "--task-queue=any", "--workflow-id=kept")

        await asyncio.gather(box.temporal.restart(), box.control_plane.restart_api_server())

        await (await Client.connect(box.temporal_address)).get_workflow_handle("kept").describe()
        await cluster.break_pod("cache-0")
        assert [event.state for event in (await cluster.audit()).events] == ["unready", "ready", "unready"]
        print("All is well", flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
