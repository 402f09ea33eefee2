"""The page of database recipes shows the settings that the manifests have, and steadyroll accepts them."""

import re

import pytest
import yaml

from steadyroll.model.actions import Actions
from tests.docs.generate import DOCS


@pytest.mark.parametrize("manifest", sorted((DOCS.parent / "examples").glob("*.yaml")), ids=lambda path: path.name)
def test_a_recipe_is_valid_and_is_on_the_page(manifest):
    [sts] = [each for each in yaml.safe_load_all(manifest.read_text()) if each["kind"] == "StatefulSet"]
    settings = yaml.safe_load(sts["metadata"]["annotations"]["steadyroll/spec"])
    assert Actions.model_validate(settings).leader
    assert settings in map(yaml.safe_load, re.findall(r"(?s)```yaml\n(.*?)```", (DOCS / "recipes.md").read_text()))
