"""Why a pod is down, in its own words. Nothing that a container has written, such as a termination log, is read."""

from steadyroll.kube.api import Json, without_specs


def trouble_of(status: Json, conditions: dict[str, Json]) -> str | None:
    """The reason code for which a container is not running."""
    states = [each.get("state", {}) for each in status.get("initContainerStatuses", ())]
    stopped = [state["waiting"] for state in states if "waiting" in state]
    states = [each.get("state", {}) for each in status.get("containerStatuses", ())]
    stopped += [state[kind] for state in states for kind in ("waiting", "terminated") if kind in state]
    if stopped:
        return str(stopped[0].get("reason") or "not running")[:100]
    if status.get("phase", "Pending") in ("Pending", "Failed", "Succeeded"):
        return str(conditions.get("PodScheduled", {}).get("reason") or status.get("phase", "Pending"))[:100]
    return None


def why_down(raw: Json, conditions: dict[str, Json]) -> str | None:
    """None for a pod that is only starting or stopping."""
    meta, status = raw["metadata"], raw.get("status", {})
    if "deletionTimestamp" in meta:
        return f"the finalizer {meta['finalizers'][0]} keeps it" if meta.get("finalizers") else None
    causes = (
        _said(status),
        _said(conditions["PodScheduled"]) if conditions.get("PodScheduled", {}).get("status") == "False" else None,
        *map(_container_cause, _containers(status)),
        _readiness_gate(raw, conditions),
        _said(ready) if (ready := conditions.get("Ready", {})).get("reason") != "ContainersNotReady" else None,
    )
    return without_specs(cause)[:300].rstrip(".") if (cause := next(filter(None, causes), None)) else None


def unready_containers(status: Json) -> tuple[str, ...]:
    return tuple(each["name"] for each in _containers(status) if each.get("ready") is False)


def _containers(status: Json) -> list[Json]:
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _said(part: Json) -> str:
    return ": ".join(filter(None, (part.get("reason"), part.get("message"))))


def _container_cause(container: Json) -> str | None:
    state, name = container.get("state", {}), container.get("name")
    waiting = state.get("waiting", {})
    # The message of a crash loop holds the length of the backoff, which changes all the time.
    if waiting.get("message") and waiting.get("reason") != "CrashLoopBackOff":
        return f"container {name} waits: {waiting['message']}"
    ended = state.get("terminated") or container.get("lastState", {}).get("terminated")
    if ended and not container.get("ready"):
        return f"container {name} last exited with code {ended.get('exitCode')} ({ended.get('reason', 'no reason')})"
    return None


def _readiness_gate(raw: Json, conditions: dict[str, Json]) -> str | None:
    if unready_containers(raw.get("status", {})):
        return None
    for name in (each["conditionType"] for each in raw["spec"].get("readinessGates", ())):
        if (condition := conditions.get(name, {})).get("status") != "True":
            return f"its readiness gate {name} is not True" + (f" ({said})" if (said := _said(condition)) else "")
    return None
