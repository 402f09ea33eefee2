"""The commands for waves, with no kubeconfig."""

import json

from tests.integration.cli.conftest import together


async def test_a_release_is_started_approved_paused_cancelled_and_read_back(cluster, cli, worker):
    await together(cluster.make_set("staging", 1), cluster.make_set("production", 2))
    name, queue, bare = f"waves/{cluster.namespace}", worker.task_queue, {"env": {"KUBECONFIG": "/nonexistent"}}
    production = {"targets": [{"taskQueue": queue, "name": "production", "delay": "1h"}], "approve": True}
    spec = {"waves": [{"targets": [{"taskQueue": queue, "name": "staging"}]}, production]}
    (file := cluster.folder / "waves.json").write_text(json.dumps(spec))
    given = (name, "-f", str(file), "-n", cluster.namespace, "--image", "main=app:v2")

    follower = cli.background("start", *given, "--by", "ci@runner", "--reason", "release 7", **bare)
    await follower.says(f"To approve it: steadyroll resume {name} --wave 2")
    await cli.refuses("resume", name, "--wave", "1", saying="Nothing was approved", **bare)
    await cli("resume", name, "--wave", "2", "--by", "oncall@laptop", **bare)
    await cluster.wait_pod("production-1", "ready", image="app:v2")
    await cli("pause", name, "--by", "oncall@laptop", "--reason", "incident", **bare)
    child, plan, listed, _ = await together(
        cli.json("status", "sts/production"),
        cli.json("plan", *given, exits=1, **bare),
        cli.json("list", **bare),
        cli.refuses("resume", name, "--wave", "2", saying="is paused. Resume it first", **bare),
    )
    assert (child["phase"], child["startedBy"], child["note"]) == ("Paused", "ci@runner", "release 7")
    assert f"{name} is paused by oncall@laptop: incident" in child["message"]
    assert [bool(wave["targets"][0]["problem"]) for wave in plan["waves"]] == [False, True]
    [progress] = [each["progress"] for each in listed if each["target"] == name]
    assert [(wave["targets"][0]["phase"], wave["targets"][0]["updated"]) for wave in progress["waves"]] == [
        ("Completed", 1),
        ("Paused", 1),
    ]

    await cli("cancel", name, "--by", "oncall@laptop", "--reason", "wrong tag", **bare)
    await follower.exits(1)
    [timeline] = (await cli.json("history", name, **bare))["timelines"]
    assert [(each["message"], each["by"], each["note"]) for each in timeline["events"] if each["by"]] == [
        ("Start (2 targets in 2 waves, onFailure stop)", "ci@runner", "release 7"),
        ("Approve wave 2", "oncall@laptop", None),
        ("Pause", "oncall@laptop", "incident"),
        ("Cancel", "oncall@laptop", "wrong tag"),
    ]
    assert (timeline["phase"], timeline["replaced"]) == ("Cancelled", 2)
    assert (await cluster.audit()).removed == ["staging-0", "production-1"]
