"""Whether an input fits a rollout: a start may attach to it, and its worker knows every field."""

from collections.abc import Awaitable, Callable

from steadyroll.model.base import InputError, to_camel
from steadyroll.model.names import pod_names
from steadyroll.model.progress import Phase, Progress
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.worker_deployment_spec import WorkerDeploymentSpec

Spec = StatefulSetSpec | WorkerDeploymentSpec


def is_too_old_for(spec: Spec, progress: Progress) -> bool:
    """Whether the worker that has answered is of 0.1.0, and `spec` has a field that came later."""
    if progress.worker_version is not None:
        return False
    if isinstance(spec, WorkerDeploymentSpec):
        return "windows" in spec.given()
    return spec.uses_actions or spec.uses_zones_only_or_windows


async def conflicts(spec: Spec, their_input: object, their_progress: Callable[[], Awaitable[Progress]]) -> list[str]:
    """The fields in which `spec` asks for something else than the open rollout does."""
    asked = {name: value for name, value in spec.given().items() if name not in ("namespace", "name", "group")}
    try:
        theirs = type(spec).parse(their_input)
    except InputError:
        return [to_camel(name) for name in asked]
    if theirs.uid is None:
        asked.pop("uid", None)
    differ = {name for name, value in asked.items() if _plain(value) != _plain(getattr(theirs, name))}
    if isinstance(theirs, StatefulSetSpec):
        # A release would end well without having rolled anything.
        if theirs.release and not asked.get("release"):
            differ.add("release")
        # Either way round, one of the two would get other pods than it asked for.
        ours = spec.only if isinstance(spec, StatefulSetSpec) else ()
        same = set(pod_names(ours, spec.name)) == set(pod_names(theirs.only, theirs.name))
        differ = differ - {"only"} if same else differ | {"only"}
        if "restart" in differ and spec.restart and (await their_progress()).restarted_at:
            differ.remove("restart")
    # The annotation or a signal may have given other windows than the input did.
    if "windows" in asked:
        progress = await their_progress()
        planned = (progress.sets or progress.versions) and progress.reason != Reason.UNREACHABLE
        in_force = progress.windows if planned else theirs.given().get("windows")
        same = not progress.pending_signals and _plain(asked["windows"]) == _plain(in_force)
        differ = differ - {"windows"} if same else differ | {"windows"}
    # Signals may have changed these two since the start, and they protect pods.
    if asked.get("paused") or asked.get("maintenance"):
        progress = await their_progress()
        in_maintenance = {pod for each in progress.maintenance for pod in each.pods}
        if progress.reason != Reason.STARTING and isinstance(spec, StatefulSetSpec):
            differ -= {"maintenance"}
            differ |= set() if in_maintenance.issuperset(pod_names(spec.maintenance, spec.name)) else {"maintenance"}
        if progress.reason != Reason.STARTING and spec.paused:
            differ = differ - {"paused"} if progress.phase is Phase.PAUSED else differ | {"paused"}
    return sorted(map(to_camel, differ))


def _plain(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value
