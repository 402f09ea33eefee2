"""The recipes for other tools keep the properties that those tools need."""

import re

import yaml

from tests.docs.generate import DOCS


def blocks(page, heading, language):
    section = (DOCS / page).read_text().split(f"\n## {heading}")[1].split("\n## ")[0]
    return re.findall(rf"(?s)```{language}\n(.*?)```", section)


def test_the_argo_cd_job_starts_without_waiting_for_ready_pods():
    """Argo CD begins a later phase or wave only once every pod of a StatefulSet is Ready."""
    [job] = map(yaml.safe_load, blocks("ci.md", "As an Argo CD hook", "yaml"))
    annotations = job["metadata"]["annotations"]
    assert annotations["argocd.argoproj.io/hook"] == "Sync"
    assert "argocd.argoproj.io/sync-wave" not in annotations
    # A retry would wait for the same failed rollout again.
    assert job["spec"]["backoffLimit"] == 0
