"""The chart as text: what it grants, what it refuses, and what is generated from it."""

import json
import re

import pytest
import yaml
from typer.main import get_command

from steadyroll.cli.app import app
from steadyroll.core.permissions import FEATURES, Permission
from tests.integration.deploy import chart
from tests.support.worker import ROOT

OPTIONAL = [feature for feature in FEATURES if feature.chart_value]
EVERYTHING = {
    "namespaces": ["shop"],
    "watch": ["shop"],
    "rights": {feature.chart_value: True for feature in OPTIONAL},
    "temporal": {
        "address": "temporal.test:7233",
        "apiKeySecret": {"name": "cloud"},
        "tls": {"serverName": "temporal.test", "caSecret": {"name": "authority"}, "clientSecret": "client"},
    },
    "prometheus": {
        "url": "https://prometheus.test",
        "tls": {"serverName": "metrics.test", "caSecret": {"name": "metrics-ca"}, "clientSecret": "metrics-client"},
        "tokenSecret": {"name": "reader"},
        "headers": {"X-Scope-OrgID": "a,b"},
        "headersSecret": "headers",
    },
    "notifications": {"secret": {"name": "chat"}, "topics": ["stalled", "blocked=10m"]},
    "monitoring": {"podMonitor": True, "alerts": True, "labels": {"release": "monitoring"}},
    "podLabels": {"team": "platform"},
    "tolerations": [{"operator": "Exists"}],
}
EXTRAS = {
    "extraArgs": ["--namespaces", "a: b"],
    "extraEnv": [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}],
    "extraVolumes": [{"name": "codec", "configMap": {"name": "codec", "defaultMode": 292}}],
    "extraVolumeMounts": [{"name": "codec", "mountPath": "/codec"}],
}


def granted(role):
    return {
        Permission(verb, resource, group)
        for rule in role["rules"]
        for verb in rule["verbs"]
        for resource in rule["resources"]
        for group in rule["apiGroups"]
    }


@pytest.mark.parametrize("feature", [None, *OPTIONAL], ids=lambda feature: feature and feature.chart_value)
async def test_a_value_grants_the_rights_of_its_ability_and_no_other(feature):
    rendered = yaml.safe_load_all(await chart.render({"rights": {feature.chart_value: True}} if feature else {}))
    roles = {each["kind"]: granted(each) for each in rendered if each and each["kind"].endswith("Role")}
    expected = {one for each in FEATURES if each is feature or not each.chart_value for one in each.permissions}
    assert roles["Role"] == {each for each in expected if not each.cluster_wide}
    assert roles.get("ClusterRole", set()) == {each for each in expected if each.cluster_wide}


async def test_no_value_grants_secrets_or_anything_but_nodes_beyond_the_named_namespaces():
    values = EVERYTHING | {"rights": EVERYTHING["rights"] | {"readNodes": False}}
    rendered = [each for each in yaml.safe_load_all(await chart.render(values)) if each]
    assert not [each for each in rendered if each["kind"].startswith("Cluster") or each["kind"] == "Secret"]
    roles = {each["metadata"]["namespace"]: granted(each) for each in rendered if each["kind"] == "Role"}
    assert set(roles) == {"steadyroll", "shop"}
    assert not {permission.resource for permission in roles["shop"]} & {"secrets", "*"}
    defaults = yaml.safe_load((chart.CHART / "values.yaml").read_text())["rights"]
    assert defaults == {feature.chart_value: False for feature in OPTIONAL}


async def test_credentials_come_from_secrets():
    [deployment] = await chart.objects("Deployment", EVERYTHING)
    pod = deployment["spec"]["template"]["spec"]
    [container] = pod["containers"]
    env = {each.pop("name"): each for each in container["env"]}
    assert env["TEMPORAL_API_KEY"] == {"valueFrom": {"secretKeyRef": {"name": "cloud", "key": "api-key"}}}
    secrets = {volume["name"]: volume["secret"]["secretName"] for volume in pod["volumes"]}
    mounted = {mount["mountPath"]: secrets[mount["name"]] for mount in container["volumeMounts"]}
    paths = re.findall(r'(/secrets/[-\w]+)/?([-.\w]*)"', json.dumps([container["args"], env]))
    assert {(mounted[folder], file) for folder, file in paths} == {
        ("authority", "ca.crt"),
        ("client", "tls.crt"),
        ("client", "tls.key"),
        ("reader", "token"),
        ("headers", ""),
        ("chat", "addresses"),
        ("metrics-ca", "ca.crt"),
        ("metrics-client", "tls.crt"),
        ("metrics-client", "tls.key"),
    }
    flags = {flag for each in get_command(app).commands["worker"].params for flag in each.opts}
    assert {arg.partition("=")[0] for arg in container["args"][1:]} <= flags


@pytest.mark.parametrize("beside", [{}, EVERYTHING], ids=["alone", "beside the chart's own"])
async def test_extras_reach_the_pod_as_they_are_written(beside):
    [deployment] = await chart.objects("Deployment", beside | EXTRAS)
    pod = deployment["spec"]["template"]["spec"]
    found = {**pod["containers"][0], "volumes": pod["volumes"]}
    for value, given in EXTRAS.items():
        assert found[value[5].lower() + value[6:]][-len(given) :] == given


async def test_the_values_of_an_older_release_render_the_same():
    older = {"prometheus": {"tls": None}, "notifications": None, **dict.fromkeys(EXTRAS)}
    assert await chart.render(older) == await chart.render({})


@pytest.mark.parametrize(
    ("values", "says"),
    [
        ({"taskQueue": ""}, "Set taskQueue"),
        ({"temporal": {}}, "Set temporal.address"),
        ({"temporal": {"address": "https://temporal"}}, "/temporal/address"),
        ({"replica": 3}, "'replica' not allowed"),
        ({"rights": {"deletePod": True}}, "'deletePod' not allowed"),
        ({"rights": {"deletePods": "no"}}, "/rights/deletePods"),
        ({"temporal": {"address": "a:1", "tls": {"enable": True}}}, "'enable' not allowed"),
        ({"namespaces": ["*"]}, "/namespaces/0"),
        ({"watch": ["shop"]}, "Add it to namespaces"),
        ({"prometheus": {"headersSecret": "headers"}}, "Set prometheus.url"),
        ({"prometheus": {"url": "http://me:password@prometheus"}}, "/prometheus/url"),
        ({"prometheus": {"url": "http://prometheus", "headers": {"Authorization": "x"}}}, "headersSecret"),
        ({"prometheus": {"url": "http://prometheus", "tls": {"clientSecret": "a"}}}, "needs an https address"),
        ({"notifications": {"topics": ["stalled"]}}, "Set notifications.secret.name"),
        ({"notifications": {"secret": {"name": "a"}, "topics": ["stuck"]}}, "/notifications/topics/0"),
        ({"extraEnv": [{"name": "A", "value": 1}]}, "/extraEnv/0/value"),
        ({"extraVolumeMounts": [{"name": "a"}]}, "mountPath"),
    ],
)
async def test_a_bad_value_is_refused_by_name(values, says):
    done = await chart.template(chart.REQUIRED | values)
    assert done.returncode
    assert says in done.stderr


async def test_the_plain_files_are_the_charts():
    for path, text in (await chart.generated()).items():
        assert path.read_text() == text, "Run: make manifests"


def test_the_default_image_is_that_of_the_documented_build():
    image = yaml.safe_load((chart.CHART / "values.yaml").read_text())["image"]
    assert f"--tag {image} ." in (ROOT / "docs/install.md").read_text()
    assert f'version = "{image.partition(":")[2]}"' in (ROOT / "pyproject.toml").read_text()
