"""A drain that a pause cancels, a handover, and an `after` that runs as an activity and fails until it is taken out."""

import json

from tests.support.storage_team import StorageTeam


async def play(stage):
    cluster = stage.cluster
    async with StorageTeam(cluster, stage.temporal).working() as team:
        await stage.start_worker(team.flag)
        after = {"steadyroll/spec": json.dumps({"hooks": {"after": {"http": {"port": "undrain"}}}})}
        await cluster.make_set("cache", 2, annotations=after)
        await cluster.label("cache-1", {"role": "primary"}, "pods")
        team.held.add("before cache-0")
        leader = {"selector": "role=primary", "stepDown": team.action}
        run = await stage.roll(restart=True, leader=leader, hooks={"before": team.action})
        await team.sees("before cache-0")
        await run.signal("pause")
        await run.until(phase="Paused", afterOwed=["cache-0"])
        await team.sees("cancelled before cache-0")
        team.held.clear()
        await run.signal("resume")
        await run.until("no port named undrain", reason="HookFailing")
        await cluster.annotate("cache", {"steadyroll/spec": None})
        await run.ends("Completed")
    return run.handle
