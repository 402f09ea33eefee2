"""The manual agrees with the code."""

import importlib
import re

import pytest
import yaml

from steadyroll.model.reasons import Reason
from tests.docs.generate import DOCS, pages

ROOT = DOCS.parent
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md")]


def test_the_generated_parts_are_current():
    for path, text in pages().items():
        assert path.read_text() == text, "Run: make docs"


def test_the_runbook_has_an_entry_for_every_reason_without_a_note_and_for_every_alert():
    runbook = (DOCS / "runbook.md").read_text()
    rollouts, watcher = runbook.split("\n## The watcher")
    entry = re.compile(r"(?m)^\| `(\w+)` \| \S.* \| \S.* \|$")
    assert set(entry.findall(rollouts)) == {*(each for each in Reason if not each.note), "Terminated"}
    source = "".join(path.read_text() for path in (ROOT / "src/steadyroll/watcher").glob("*.py"))
    assert set(entry.findall(watcher)) == set(re.findall(r'(?:Problem|_stuck)\(\s*[^"\n]*,\s*"(\w+)"', source))
    [group] = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yaml").read_text())["groups"]
    links = {rule["annotations"]["runbook_url"] for rule in group["rules"]}
    assert links == {f"docs/runbook.md#{title.lower()}" for title in re.findall(r"(?m)^### (Steadyroll\w+)$", runbook)}


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.*)$", page.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_names_that_are_called_public_can_be_imported():
    rows = re.findall(r"(?m)^\| (`.*) \| (`.*) \|$", (DOCS / "python.md").read_text().split("## What is public")[1])
    assert rows
    for modules, names in rows:
        for module in re.findall(r"`(.+?)`", modules):
            assert set(re.findall(r"`(\w+)`", names)) <= vars(importlib.import_module(f"steadyroll.{module}")).keys()
