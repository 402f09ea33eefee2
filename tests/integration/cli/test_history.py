"""Who did what, when and why, and the one command out of a bad release."""

import re
import shlex
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from temporalio.client import Client
from temporalio.converter import DataConverter

from steadyroll.cli import history
from steadyroll.cli.options import ConnectionOptions
from steadyroll.client import ConflictError, InputError, NotFoundError, Rollouts, StatefulSetSpec, UnreachableError
from steadyroll.client._rollout import Rollout
from tests.integration.worker.codec import ForEachWorkflow
from tests.support.receiver import Receiver
from tests.support.waiting import until
from tests.support.worker import ROOT


def assert_in_order(text, *patterns):
    assert re.search(r"(?s:.*)".join(patterns), text), text


async def reaches(rollout, **fields):
    async def reached():
        progress = await rollout.progress()
        return fields.items() <= vars(progress).items() and progress

    return await until(reached, show=rollout.progress)


@pytest.fixture
def cache(cluster):
    return lambda **fields: StatefulSetSpec(namespace=cluster.namespace, name="cache", **fields)


@pytest.fixture
def printed(cluster, temporal, monkeypatch, capsys):
    """What `history` prints, without the cost of a process."""

    async def run(task_queue, rollout=None, client=temporal):
        async def connect(_):
            return Rollouts(client, task_queue)

        monkeypatch.setattr(history, "connect", connect)
        connection = ConnectionOptions(namespace=cluster.namespace, task_queue=task_queue)
        await history.history("sts/cache", connection, rollout=rollout, everything=True, output="text")
        return capsys.readouterr().out

    return run


async def test_after_an_incident_the_history_alone_tells_who_did_what_when_and_why(lone_cli, cluster, start_worker):
    cli, began = lone_cli, datetime.now(UTC)
    await cluster.make_set("cache", 3)
    async with Receiver() as receiver:
        worker = await start_worker("--notify-file", receiver.file_in(cluster.folder), "--notify-on", "stalled")
        release = [
            "--image",
            "main=app:crash",
            "--ready-timeout",
            "2s",
            "--by",
            "ci@pipeline",
            "--reason",
            "release 42",
        ]
        stalled = await cli("start", "sts/cache", *release, exits=1)
        message = await receiver.wait_for(phase="Stalled")
        assert "--cancel-open" in message["text"]
        paused = await cli("pause", "sts/cache", "--by", "oncall@laptop", "--reason", "paged\x1b[2J, looking")
        assert "Paused" in paused.stdout
        assert receiver.messages == [message]

    offered = shlex.split(stalled.stdout.rpartition("o go back: steadyroll ")[2].splitlines()[0])
    assert offered[:3] == ["undo", "statefulset/cache", "--cancel-open"]
    await cli(*offered, "--by", "oncall@laptop", "--reason", "42 crashes")
    assert set((await cluster.images("cache")).values()) == {"app:v1"}
    audit = await cluster.audit()
    assert audit.removed == ["cache-2", "cache-2"]

    worker.kill()
    alone = {"env": {"KUBECONFIG": str(cluster.folder / "none")}}
    text = (await cli("history", "sts/cache", "-n", cluster.namespace, **alone)).stdout
    assert "\x1b" not in text
    assert_in_order(
        text,
        r"\n1 .* Completed +1 +oncall@laptop .* 42 crashes\n2 .* Cancelled +1 +ci@pipeline .* release 42\n",
        r"\d\d:\d\d:\d\d +Start .* by ci@pipeline: release 42",
        "set the image of main to app:crash",
        "Evicted cache-2\n",
        r"Stalled \(ReadyTimeout\): cache-2 is still not Ready \(CrashLoopBackOff\)",
        r"Pause by oncall@laptop: paged\\x1b\[2J, looking",
        "Cancel by oncall@laptop: 42 crashes",
        "Cancelled: ",
        r"Start \(undo\) by oncall@laptop: 42 crashes",
        "restored revision",
        "Evicted cache-2, which was not Ready",
        "cache-2 is Ready",
        "Completed: ",
    )
    document = await cli.json("history", "sts/cache", "-n", cluster.namespace, **alone)
    events = [event for timeline in document["timelines"] for event in timeline["events"]]
    assert [event["pod"] for event in events if event["kind"] == "removed"] == audit.removed
    times = [datetime.fromisoformat(event["at"]) for event in events]
    assert times == sorted(times)
    assert began < times[0] < times[-1] < datetime.now(UTC)


@pytest.mark.short_history
async def test_who_and_why_outlast_continue_as_new_and_a_reset_hides_no_removal(
    cluster, temporal, worker, cache, printed
):
    await cluster.make_set("cache", 3)
    rollouts = Rollouts(temporal, worker.task_queue, by="ci@pipeline")
    with pytest.raises(NotFoundError, match=r"none was started, or its history is gone. Temporal keeps .* for 24h"):
        await printed(worker.task_queue)
    rollout = await rollouts.start(cache(restart=True, pause_after=[2]), reason="new certificates")
    first = await reaches(rollout, reason="Checkpoint")
    handle = temporal.get_workflow_handle(rollout.workflow_id)
    start = await anext(temporal.get_workflow_handle(handle.id, run_id=rollout._first_run).fetch_history_events())
    assert (await handle.describe()).run_id != rollout._first_run
    answer = await handle.query("progress")
    assert (answer["startedBy"], answer["note"]) == ("ci@pipeline", "new certificates")
    assert first.started_at == start.event_time.ToDatetime(UTC)
    await rollout.configure(delay="0s", reason="looks fine")

    flags = ["--workflow-id", handle.id, "--run-id", rollout._first_run, "--event-id", "4", "--reason", "try again"]
    await cluster.temporal("workflow", "reset", *flags)
    await reaches(rollout, reason="Checkpoint")
    await rollout.cancel("enough")
    removed = (await cluster.audit()).removed

    async def whole():
        text = await printed(worker.task_queue)
        return "Terminated" in text and text

    text = await until(whole)
    assert re.findall(r"Evicted (\S+)", text) == removed
    assert len(re.findall(r"(?m)^\d +\d{4}-", text)) == text.count("looks fine") == 1
    assert_in_order(
        text,
        "Start .* by ci@pipeline: new certificates",
        r"Paused \(Checkpoint\)",
        r"Configure \(delay 0s\) by ci@pipeline: looks fine",
        "Reset .*: try again",
        "Cancel by ci@pipeline: enough",
    )
    with pytest.raises(NotFoundError, match=r"Rollout 2 of .* is gone"):
        await printed(worker.task_queue, "2")


async def test_a_start_with_unusable_memos_is_known_by_its_identity(cluster, temporal, worker, printed):
    await cluster.make_set("cache", 1)
    spec, memo = {"namespace": cluster.namespace, "name": "cache"}, {"by": {"not": "a text"}, "reason": b"\xff"}
    result = await temporal.execute_workflow(
        "StatefulSetRollout", spec, id=cluster.namespace, task_queue=worker.task_queue, memo=memo
    )
    assert (result["phase"], result["startedBy"], result["note"]) == ("Completed", None, None)
    rollouts = Rollouts(temporal, worker.task_queue)
    await until(lambda: rollouts.list(cluster.namespace, closed=1))
    assert (await (await rollouts.by_id(cluster.namespace)).progress()).started_by == temporal.identity
    assert f"Start by {temporal.identity}\n" in await printed(worker.task_queue)


async def test_it_reads_what_the_watcher_started_through_a_codec_with_a_key_for_each_workflow(
    cluster, temporal, temporal_address, task_queue, start_worker, printed
):
    env = {"STEADYROLL_CODEC": "tests.integration.worker.codec:ForEachWorkflow", "PYTHONPATH": str(ROOT)}
    await cluster.make_set("cache", 1, labels={"steadyroll/auto": "true"})
    await start_worker("--watch", cluster.namespace, env=env)
    await cluster.kubectl("set", "image", "statefulset/cache", "main=app:v2", "--field-manager=deployer")
    converter = replace(DataConverter.default, payload_codec=ForEachWorkflow())
    keyed = await Client.connect(temporal_address, data_converter=converter)
    [rollout] = await until(lambda: Rollouts(keyed, task_queue).list(cluster.namespace, closed=1))
    assert (await rollout.result()).started_by == "field manager deployer"
    assert_in_order(
        await printed(task_queue, client=keyed), "by field manager deployer", "Evicted cache-0", "Completed"
    )
    with pytest.raises(UnreachableError, match="need the codec"):
        await printed(task_queue)


async def test_undo_cancels_nothing_unless_it_takes_back_the_open_release(cli, cluster, temporal, cache):
    await cluster.make_set("cache", 2)
    rollouts = Rollouts(temporal, cli.task_queue)
    bad = await rollouts.start(cache(images={"main": "app:crash"}, paused=True, ready_timeout=1, on_stall="rollback"))
    await reaches(bad, phase="Paused", total=2)
    with pytest.raises(ConflictError, match="has yet to write its images"):
        await rollouts.undo(cache(), cancel_open=True)
    with pytest.raises(InputError, match="has no pod cache-7"):
        await rollouts.undo(cache(maintenance=[7]), cancel_open=True)
    await cli.refuses("undo", "sts/cache", "--cancel-open", "--pause-after", "followers", saying="needs leader")

    # This keeps the rollback from ending.
    await cluster.drain("cache-1")
    await cluster.wait_pod("cache-1", "unready")
    await bad.resume()

    async def restored():
        return (await bad.progress()).replaced and await cluster.template_image("cache") == "app:v1"

    await until(restored)
    with pytest.raises(ConflictError, match="is rolling back already"):
        await rollouts.undo(cache(), cancel_open=True)
    assert not (await bad.progress()).phase.closed
    assert await cluster.template_image("cache") == "app:v1"


async def test_undo_keeps_maintenance_and_cancels_the_watchers_rollout_but_no_other(
    cluster, temporal, worker, cache, monkeypatch
):
    await cluster.make_set("cache", 3, labels={"steadyroll/auto": "true"})
    await cluster.set_image("cache", "app:v2")
    rollouts, cancel = Rollouts(temporal, worker.task_queue), Rollout.cancel
    # Each starts just as a cancelled one has closed.
    successors = [cache(paused=True), cache(auto=True, paused=True)]

    async def cancel_and_start_another(self, reason):
        progress = await cancel(self, reason)
        if successors:
            await rollouts.start(successors.pop(0))
        return progress

    await reaches(await rollouts.start(cache(pause_after=[2])), reason="Checkpoint")
    monkeypatch.setattr(Rollout, "cancel", cancel_and_start_another)
    with pytest.raises(ConflictError, match="another one has started since"):
        await rollouts.undo(cache(), cancel_open=True)
    theirs = await rollouts.find(cache().target)
    assert (await theirs.add_maintenance(2)).phase == "Paused"

    undo = await rollouts.undo(cache(paused=True), cancel_open=True)
    assert undo.started_here
    assert not successors
    assert not (await rollouts.undo(cache(), cancel_open=True)).started_here
    await undo.resume()
    assert (await undo.result()).phase == "CompletedWithSkips"
    assert (await cluster.audit()).removed == ["cache-2", "cache-1", "cache-1"]
    assert await cluster.template_image("cache") == "app:v1"


async def test_undo_leaves_a_restart_alone_and_the_history_shows_the_release_that_it_reverted(
    cluster, temporal, worker, cache, printed
):
    await cluster.make_set("cache", 2)
    rollouts = Rollouts(temporal, worker.task_queue)
    release = await rollouts.start(cache(images={"main": "app:v2"}, pause_after=[1]))
    await reaches(release, reason="Checkpoint")
    await cluster.set_image("cache", "app:v3")
    await reaches(release, change="main: app:v1 -> app:v3")
    await release.resume()
    await release.result()

    restart = await rollouts.start(cache(restart=True, pause_after=[1]))
    await reaches(restart, reason="Checkpoint")
    with pytest.raises(ConflictError, match="only restarts the pods"):
        await rollouts.undo(cache(), cancel_open=True)
    assert (await restart.progress()).phase == "Paused"
    assert await cluster.template_image("cache") == "app:v3"

    await restart.cancel()
    await (await rollouts.undo(cache())).result()
    text = await printed(worker.task_queue)
    assert re.findall(r"(?m)^Rollout (\d)", text) == ["3", "1"]
    assert_in_order(
        text,
        "Change: main: app:v1 -> app:v2, then main: app:v1 -> app:v3\n",
        r"The template of cache was changed: .* \(main: app:v1 -> app:v3\)",
    )


async def test_undo_of_one_set_offers_that_of_the_group_whose_rollout_is_open(cli, cluster, temporal):
    await cluster.make_set("cache", 1, labels={"rollout-group": "db"})
    spec = StatefulSetSpec(namespace=cluster.namespace, group="db", paused=True)
    group = await Rollouts(temporal, cli.task_queue).start(spec)
    await reaches(group, phase="Paused", total=1)
    await cli.refuses("undo", "sts/cache", "--cancel-open", saying="steadyroll undo group/db --cancel-open")
    assert (await group.progress()).phase == "Paused"
