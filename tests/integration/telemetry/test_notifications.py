"""Notifications, as a receiver on loopback gets them."""

import json

import pytest

from tests.support.receiver import Receiver
from tests.support.waiting import until


async def all_sent(temporal, task_queue):
    """The histories of the notifications, once none is on its way."""

    async def closed():
        found = [each async for each in temporal.list_workflows(f"TaskQueue = '{task_queue}/notifications'")]
        return all(each.close_time for each in found) and found

    return [await temporal.get_workflow_handle(each.id).fetch_history() for each in await until(closed)]


@pytest.mark.short_history
async def test_each_event_gives_one_message_across_workers_and_continue_as_new(
    cluster, temporal, task_queue, roll_own, start_worker
):
    await cluster.make_set("cache", 3)
    await cluster.set_image("cache", "app:v2")
    async with Receiver() as receiver:
        flags = ("--notify-file", receiver.file_in(cluster.folder))
        first = await start_worker(*flags)
        run = await roll_own(pauseAfter=[1])
        checkpoint = await receiver.wait_for(reason="Checkpoint")
        where = f"statefulset/cache -n {cluster.namespace} --task-queue {task_queue}"
        assert f"steadyroll resume {where}" in checkpoint["text"]

        await cluster.set_image("cache", "app:hang")
        await run.signal("configure", {"readyTimeout": "1s"})
        await run.signal("resume")
        # The second has not seen what the first has sent.
        second = await start_worker(*flags)
        stalled = await receiver.wait_for(phase="Stalled", reason="ReadyTimeout", target="statefulset/cache")
        assert f"steadyroll undo {where} --cancel-open" in stalled["text"]
        await all_sent(temporal, task_queue)
        assert await first.terminate() == 0
        await run.signal("pause", "looking")
        await run.until(phase="Paused", pendingSignals=0)
        await run.signal("resume")
        await run.until(phase="Stalled", pendingSignals=0)
        await run.handle.cancel()
        await receiver.wait_for(phase="Cancelled")
        histories = await all_sent(temporal, task_queue)

    assert [each["phase"] for each in receiver.messages] == ["Paused", "Stalled", "Cancelled"]
    assert (await run.handle.describe()).run_id != run.handle.first_execution_run_id
    events = b"".join(event.SerializeToString() for history in histories for event in history.events)
    assert b"statefulset/cache" in events
    assert receiver.secret not in first.log + second.log + str(events) + json.dumps(await cluster.list("events"))


async def test_a_receiver_that_hangs_or_fails_holds_up_neither_the_rollout_nor_another_receiver(
    cluster, temporal, task_queue, roll_own, start_worker
):
    await cluster.make_set("cache", 2)
    await cluster.make_pdb("cache", maxUnavailable=0)
    async with Receiver() as slow, Receiver() as quick:
        slow.answering.clear()
        slow.statuses = [503]
        (file := cluster.folder / "addresses").write_text(f"{slow.url}\n{quick.url}\n")
        worker = await start_worker(f"--notify-file={file}", "--notify-on=blocked=1s,closed")
        run = await roll_own(restart=True)
        await quick.wait_for(phase="Blocked", reason="DisruptionBudget")
        await run.signal("configure", {"removal": "delete"})
        await run.ends("Completed")
        await quick.wait_for(phase="Completed")
        assert not slow.messages

        slow.answering.set()
        await until(lambda: len(slow.messages) == 2)
        await all_sent(temporal, task_queue)

    assert [each["phase"] for each in quick.messages] == ["Blocked", "Completed"]
    assert sorted(slow.messages, key=lambda each: each["phase"]) == quick.messages
    assert "to line 1 of --notify-file: it answers HTTP 503" in worker.log
    assert slow.secret not in worker.log
