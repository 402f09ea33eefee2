"""Says what differs between two pod templates. Of values it shows only images, since any other may be a secret."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import suppress

from steadyroll.kube.api import Api, Json
from steadyroll.kube.errors import Denied, KubeError
from steadyroll.kube.kinds import PODS, REVISIONS
from steadyroll.statefulset.lookups import TemplateChange

_CONTAINERS = ("initContainers", "containers")
_PATIENCE = 2


async def template_change(api: Api, namespace: str, change: TemplateChange) -> tuple[str, ...]:
    """It only informs, so no failure may hold the rollout up."""
    with suppress(KubeError, TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            return await _read(api, namespace, change)
    return ()


async def _read(api: Api, namespace: str, change: TemplateChange) -> tuple[str, ...]:
    """Without permission to read the revisions, a pod that runs the earlier one shows at least the images."""
    with suppress(Denied):
        paths = (REVISIONS.path(namespace, name) for name in (change.before, change.after))
        before, after = await asyncio.gather(*map(api.get, paths))
        if before and after:
            return tuple(differences(before["data"]["spec"]["template"], after["data"]["spec"]["template"]))
    pod = await api.get(PODS.path(namespace, change.pod)) if change.pod else None
    had = {name: each.get("image") for name, each in _containers(pod).items()} if pod else {}
    return tuple(f"{name}: {had[name]} -> {image}" for name, image in change.images if had.get(name, image) != image)


def differences(before: Json, after: Json) -> Iterator[str]:
    """The images come first."""
    old, new = _containers(before), _containers(after)
    kept = [name for name in new if name in old]
    for name in kept:
        if old[name].get("image") != new[name].get("image"):
            yield f"{name}: {old[name].get('image')} -> {new[name].get('image')}"
    yield from (f"{name}: added, with {each.get('image')}" for name, each in new.items() if name not in old)
    yield from (f"{name}: removed" for name in old if name not in new)
    for name in kept:
        variables = _differing(*({each["name"]: each for each in one[name].get("env", ())} for one in (old, new)))
        fields = [each for each in _differing(old[name], new[name]) if each != "image"]
        if named := [f"env {' '.join(variables)}".strip() if each == "env" else each for each in fields]:
            yield f"{name}: {', '.join(named)}"
    yield from (each for each in _differing(before["spec"], after["spec"]) if each not in _CONTAINERS)
    for kind in ("labels", "annotations"):
        if keys := _differing(*(each.get("metadata", {}).get(kind, {}) for each in (before, after))):
            yield f"{kind} {' '.join(keys)}"


def _containers(template: Json) -> dict[str, Json]:
    return {each["name"]: each for kind in _CONTAINERS for each in template["spec"].get(kind, ())}


def _differing(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
