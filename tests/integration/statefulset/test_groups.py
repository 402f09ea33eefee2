"""Zones: the sets of a group roll one at a time, and never beside rollout-operator."""

import asyncio
import json

from tests.support import manifests
from tests.support.waiting import until

GROUP = {"rollout-group": "db"}


async def zones(cluster, image="app:v2", **replicas):
    """Sets of the group `db`, all outdated."""
    await asyncio.gather(*(cluster.make_set(name, count, labels=GROUP) for name, count in replicas.items()))
    await asyncio.gather(*(cluster.set_image(name, image) for name in replicas))


async def test_zones_roll_by_name_each_at_its_own_pace_with_a_soak_between(cluster, roll):
    await zones(cluster, a=3, b=2, c=0)
    await cluster.annotate("a", {"rollout-max-unavailable": "2", "steadyroll/spec": "setDelay: 2s"})
    await cluster.label("b", {"rollout-delay": "1s"})
    await (await roll(group="db")).ends("Completed", updated=5)

    audit = await cluster.audit()
    assert [pod[0] for pod in audit.removed] == list("aaabb")
    audit.assert_one_set_at_a_time()
    audit.only("a").assert_max_unavailable(2)
    audit.only("b").assert_max_unavailable(1, delay=1)
    assert audit.peak_unavailable("a") == 2
    a_is_whole = max(event.earliest for event in audit.only("a").events if event.state == "ready")
    assert audit.removals[3].event.at - a_is_whole >= 2
    assert [lease["metadata"]["name"] for lease in await cluster.list("leases")] == ["steadyroll-group-db"]


async def test_never_two_zones_are_down_though_workers_are_killed(cluster, start_worker, roll_own):
    worker, _ = await asyncio.gather(start_worker(), zones(cluster, a=2, b=2, c=1))
    run = await roll_own(group="db")
    # Each kill comes while a zone's last pod is down, which is when a forgetful successor would go on to the next.
    for pod in ("a-0", "b-0"):
        await until(lambda pod=pod: any(e.pod == pod and e.state == "terminating" for e in cluster.recorder.events))
        await cluster.drain(pod)
        await worker.restart()
        await cluster.undrain(pod)
    await run.ends("Completed", updated=5)

    audit = await cluster.audit()
    assert audit.removed == ["a-1", "a-0", "b-1", "b-0", "c-0"]
    audit.assert_one_set_at_a_time()
    audit.assert_max_unavailable(1)


async def test_a_rollout_of_one_set_waits_for_the_others_and_holds_the_groups_lease(cluster, roll):
    await zones(cluster, a=1, b=1)
    await cluster.break_pod("a-0")
    run = await roll(name="b")
    await run.until("a-0", reason="OtherSetUnavailable")
    for target in ({"group": "db"}, {"name": "a"}):
        await (await roll(**target)).ends("Failed", run.handle.id, reason="LeaseHeld")

    await cluster.heal_pod("a-0")
    await run.ends("Completed")
    audit = await cluster.audit()
    assert audit.removed == ["b-0"]
    audit.assert_one_set_at_a_time()


async def test_a_degraded_zone_goes_first_and_sets_join_and_leave_midway(cluster, roll):
    await asyncio.gather(zones(cluster, a=1, b=2, c=1, d=1), cluster.make_set("e", 1))
    await cluster.set_image("e", "app:v2")
    await cluster.annotate("d", {"grafana.com/rollout-paused": "true"})
    await cluster.break_pod("b-0", "crash")
    run = await roll(group="db", pauseAfter=[2])
    await run.until(reason="Checkpoint")
    await cluster.label("c", {"rollout-group": None})
    await cluster.label("e", {"steadyroll/group": "db"})
    await run.signal("resume")

    await run.ends("CompletedWithSkips", skipped=["d-0"])
    audit = await cluster.audit()
    assert audit.removed == ["b-0", "b-1", "a-0", "e-0"]
    audit.assert_one_set_at_a_time()


async def test_a_crash_in_the_next_zone_is_not_repaired_onto_a_bad_image(cluster, roll):
    await zones(cluster, "app:crash", a=1, b=1)
    run = await roll(group="db", readyTimeout="1s")
    await run.until(phase="Stalled")
    await cluster.break_pod("b-0", "crash")
    await run.until("b-0 is broken too")
    assert (await cluster.audit()).removed == ["a-0"]

    await cluster.set_image("b", "app:v1")
    await cluster.set_image("a", "app:v1")
    await cluster.wait_ready("a", image="app:v1")
    await cluster.heal_pod("b-0")
    await run.ends("Completed")
    assert (await cluster.audit()).removed == ["a-0", "a-0"]


async def test_one_disruption_budget_over_all_zones_narrows_a_wide_window(cluster, roll):
    for name in "ab":
        annotations = {"rollout-max-unavailable": "50"}
        await cluster.make_set(name, 2, labels=GROUP, pod_labels=GROUP, annotations=annotations)
        await cluster.set_image(name, "app:v2")
    await cluster.make_pdb("ingesters", selector=GROUP)
    run = await roll(group="db", paused=True)
    warnings = (await run.until(reason="Paused", total=4))["warnings"]
    assert any("ingesters" in each and "removal: delete" in each for each in warnings), warnings

    await run.signal("resume")
    await run.ends("Completed", updated=4)
    audit = await cluster.audit()
    audit.assert_max_unavailable(1)
    audit.assert_one_set_at_a_time()


async def test_bad_input_names_the_object_and_the_cause(cluster, roll):
    await zones(cluster, a=1, b=1)
    await (await roll(group="bd")).ends("Failed", "No StatefulSet is in group bd")
    await (await roll(group="db", maintenance=[0])).ends("Failed", "the ordinal 0 is ambiguous")

    await cluster.annotate("b", {"steadyroll/spec": "{delay: "})
    run = await roll(group="db")
    await run.until("StatefulSet b cannot be used (it is neither YAML nor JSON", phase="Blocked")
    await cluster.annotate("a", {"steadyroll/spec": "delay: 1s"})
    await cluster.annotate("b", {"steadyroll/spec": "delay: 2s"})
    await run.until("a and b disagree on delay", phase="Blocked")
    assert (await cluster.audit()).removed == []


async def add_rollout_operator(cluster):
    """Only a Deployment of that shape: no operator runs in the sandbox."""
    template = manifests.pod_template("operator")
    template["spec"]["containers"][0]["name"] = "rollout-operator"
    spec = {"selector": {"matchLabels": {"app": "operator"}}, "template": template}
    await cluster.api.create(cluster.path("deployments"), {"metadata": {"name": "operator"}, "spec": spec})


async def test_nothing_is_written_beside_rollout_operator(cluster, roll):
    await asyncio.gather(zones(cluster, a=1), add_rollout_operator(cluster))
    run = await roll(group="db")
    await run.until("Deployment operator", reason="OtherDriver")
    assert (await cluster.audit()).removed == []
    assert await cluster.list("leases") == []

    await cluster.patch("deployments", "operator", {"spec": {"replicas": 0}})
    await run.ends("Completed", updated=1)


async def test_a_helm_upgrade_rolls_a_cache_beside_rollout_operator(cluster, start_worker):
    annotations = {"rollout-delay": "1s", "steadyroll/auto": "true"}
    templates = {
        "cache": manifests.statefulset("cache", 3, image="{{ .Values.image }}", annotations=annotations),
        "ingester": manifests.statefulset("ingester", 1, image="{{ .Values.image }}", labels=GROUP),
    }
    chart = cluster.folder / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: db, version: 1.0.0}")
    for name, manifest in templates.items():
        (chart / "templates" / f"{name}.yaml").write_text(json.dumps(manifest, indent=1))
    await asyncio.gather(
        cluster.helm("install", "db", chart, "--set", "image=app:v1"),
        add_rollout_operator(cluster),
        start_worker("--watch", cluster.namespace),
    )
    await asyncio.gather(*map(cluster.wait_ready, templates))

    await cluster.helm("upgrade", "db", chart, "--set", "image=app:v2")
    await cluster.wait_ready("cache", image="app:v2")
    audit = await cluster.audit()
    assert audit.removed == ["cache-2", "cache-1", "cache-0"]
    audit.assert_max_unavailable(1, delay=1)
    # The rollout left no field of its own that the next upgrade would conflict with.
    await cluster.helm("upgrade", "db", chart, "--set", "image=app:v3")
