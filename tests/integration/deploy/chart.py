"""Renders and installs the Helm chart. `make manifests` runs this, to write the plain files in `deploy/` from it."""

import asyncio
import json
import re
import subprocess
import textwrap

import yaml

from steadyroll.sandbox.programs import program
from tests.support.worker import ROOT

CHART = ROOT / "deploy/helm/steadyroll"
REQUIRED = {"taskQueue": "steadyroll", "temporal": {"address": "temporal-frontend.temporal:7233"}}
_BANNER = "# Generated from deploy/helm/steadyroll by `make manifests`. See docs/install.md before you use it.\n"


async def template(values, *flags):
    command = [await program("helm"), "template", "steadyroll", CHART, "--namespace=steadyroll", "--values=-", *flags]
    return await asyncio.to_thread(subprocess.run, command, input=json.dumps(values), capture_output=True, text=True)


async def render(values, *flags):
    done = await template(REQUIRED | values, *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


async def objects(kind, values):
    return [each for each in yaml.safe_load_all(await render(values)) if each and each["kind"] == kind]


async def install(cluster, values, *flags):
    """Installs or upgrades a release in the cluster's namespace, and returns its notes."""
    command = ("upgrade", "--install", "steadyroll", CHART, "--values=-", *flags)
    return (await cluster.helm(*command, stdin=json.dumps(REQUIRED | values))).stdout


async def generated():
    manifests = re.sub(r"(?m)^# Source: .*\n|^\n", "", await render({}))
    alerts = await render({"monitoring": {"alerts": True}}, "--show-only=templates/alerts.yaml")
    return {
        ROOT / "deploy/steadyroll.yaml": _BANNER + manifests,
        ROOT / "deploy/prometheus/alerts.yaml": _BANNER + textwrap.dedent(alerts.split("\nspec:\n")[1]).rstrip() + "\n",
    }


if __name__ == "__main__":
    for path, text in asyncio.run(generated()).items():
        path.write_text(text)
