"""`plan` and `doctor` say what would stop without Grafana's rollout-operator."""

from asyncio import gather

from tests.integration.cli.conftest import together
from tests.support.manifests import pod_template
from tests.support.zone_budgets import GROUP, KIND, define_zone_budgets

LEADER = "grafana.com/rollout-downscale-leader"


async def test_plan_and_doctor_name_what_only_the_operator_does(cli, cluster):
    async def make_budget(name, path):
        spec = {"selector": {"matchLabels": {"rollout-group": name}}}
        body = {"apiVersion": f"{GROUP}/v1", "kind": KIND, "metadata": {"name": name}, "spec": spec}
        await cluster.api.create(path, body)

    path, _ = await gather(
        define_zone_budgets(cluster),
        cluster.make_set("zone-b", 1, labels={"rollout-group": "ingester"}, annotations={LEADER: "zone-a"}),
    )
    await gather(make_budget("ingester", path), make_budget("store", path))
    plan, checks = await together(cli.json("plan", "group/ingester", "--restart"), cli.json("doctor"))
    leader, budget = plan["warnings"]
    assert f"{LEADER} on zone-b" in leader
    assert f"{KIND} ingester" in budget
    assert all("It is not running" in each for each in (leader, budget))
    shown = [each for each in checks if each["subject"] == "rollout-operator"]
    assert [each["result"] for each in shown] == ["off"] * 3
    assert [each["message"] for each in shown] == [leader, budget, budget.replace("ingester", "store")]

    template = pod_template("operator", image="grafana/rollout-operator:v0.38.1")
    spec = {"selector": {"matchLabels": {"app": "operator"}}, "template": template}
    await cluster.api.create(cluster.path("deployments"), {"metadata": {"name": "operator"}, "spec": spec})
    plan = await cli.json("plan", "group/ingester", "--restart", exits=1)
    assert plan["outcome"]["reason"] == "OtherDriver"
    assert all("keep Deployment operator" in each for each in plan["warnings"])

    await cluster.label("zone-b", {"rollout-group": None})
    ignored = [each for each in await cli.json("doctor") if each["subject"] == "rollout-operator"][-1]
    assert ignored["result"] == "off"
    assert f"ignores {LEADER} on zone-b" in ignored["message"]
