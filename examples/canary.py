"""Rolls a new image to one pod, takes a look, and then rolls the rest.

With the variables that `steadyroll sandbox` prints:

    python examples/canary.py memcached memcached=memcached:1.6.39
"""

import argparse
import asyncio
import sys

from steadyroll.client import Phase, Progress, Rollouts, StatefulSetSpec


def canary_is_healthy(progress: Progress) -> bool:
    """Your own check goes here: a smoke test, or a look at the error rate."""
    return progress.available == progress.total


async def roll(name: str, image: str, namespace: str, task_queue: str) -> Progress:
    container, _, reference = image.partition("=")
    spec = StatefulSetSpec(
        namespace=namespace, name=name, images={container: reference}, pause_after=[1], on_stall="rollback"
    )
    rollouts = await Rollouts.connect(task_queue)
    # If this script dies, the rollout stays, and the next run attaches to it.
    rollout = await rollouts.start(spec)

    while (progress := await rollout.progress()).reason != "Checkpoint":
        if progress.phase.closed:
            return progress
        await asyncio.sleep(0.5)
    print(f"The canary is up: {progress.updated} of {progress.total} pods updated.")

    if not canary_is_healthy(progress):
        return await rollout.cancel()
    await rollout.resume("the canary looks good")
    return await rollout.result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Roll a canary, then the rest.")
    parser.add_argument("name", help="the StatefulSet")
    parser.add_argument("image", metavar="CONTAINER=IMAGE")
    parser.add_argument("--namespace", default="default")
    parser.add_argument("--task-queue", default="steadyroll")
    result = asyncio.run(roll(**vars(parser.parse_args())))
    print(f"{result.phase}: {result.message}")
    sys.exit(result.phase is not Phase.COMPLETED)
