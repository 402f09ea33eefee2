"""Drives a `WaveRollout` as any SDK user would."""

import secrets

from tests.support.rollouts import Run


async def start_waves(cluster, temporal, task_queue, *waves, template=None, **spec):
    """Each wave is a list of targets, or a whole wave. A target is a set's name, or fields; `task_queue` is its own."""

    def target(each):
        return {"taskQueue": task_queue, **({"name": each} if isinstance(each, str) else each)}

    waves = [each if isinstance(each, dict) else {"targets": each} for each in waves]
    spec = {
        "name": f"{cluster.namespace}-{secrets.token_hex(2)}",
        "template": {"namespace": cluster.namespace, "images": {"main": "app:v2"}, **(template or {})},
        "waves": [{**wave, "targets": [target(each) for each in wave["targets"]]} for wave in waves],
        **spec,
    }
    return Run(await temporal.start_workflow("WaveRollout", spec, id=f"waves/{spec['name']}", task_queue=task_queue))


def child_of(cluster, temporal, task_queue, name="cache"):
    """The latest rollout under a set's usual workflow ID."""
    return Run(temporal.get_workflow_handle(f"{task_queue}/{cluster.namespace}/statefulset/{name}"))


def rows(progress):
    """By the name of the set."""
    return {each["target"].partition("/")[2]: each for wave in progress["waves"] for each in wave["targets"]}
