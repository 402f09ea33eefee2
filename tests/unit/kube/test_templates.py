import pytest

from steadyroll.core.permissions import Permission
from steadyroll.kube.errors import Denied, Unreachable
from steadyroll.kube.templates import differences, template_change
from steadyroll.statefulset.lookups import TemplateChange


def template(*containers, annotations=None, **spec):
    return {"metadata": {"annotations": annotations or {}}, "spec": {"containers": list(containers), **spec}}


def main(image="app:v1", password="old-secret", **fields):
    env = [{"name": "MODE", "value": "fast"}, {"name": "PASSWORD", "value": password}]
    return {"name": "main", "image": image, "env": env, **fields}


def test_images_and_fields_are_named_and_no_other_value():
    before = template(main(), {"name": "proxy", "image": "proxy:1"}, annotations={"checksum": "secret-1"})
    after = template(
        main("app:v2", "new-secret", args=["--token=secret"]),
        annotations={"checksum": "secret-2"},
        initContainers=[{"name": "migrate", "image": "migrate:1", "command": ["secret"]}],
        volumes=[{"name": "secret"}],
    )
    assert list(differences(before, after)) == [
        "main: app:v1 -> app:v2",
        "migrate: added, with migrate:1",
        "proxy: removed",
        "main: args, env PASSWORD",
        "volumes",
        "annotations checksum",
    ]


class Failing:
    """An API server on which only the pod can be read."""

    def __init__(self, error):
        self.error = error

    async def get(self, path):
        if "controllerrevisions" in path:
            raise self.error
        return template(main())


@pytest.mark.parametrize(
    ("error", "said"), [(Denied(Permission("get", "x"), "n"), ("main: app:v1 -> app:v2",)), (Unreachable("boom"), ())]
)
async def test_revisions_that_cannot_be_read_hold_nothing_up(error, said):
    change = TemplateChange("r1", "r2", "cache-0", (("main", "app:v2"),))
    assert await template_change(Failing(error), "n", change) == said
