"""From the API's JSON to the snapshot's values. Whatever is not needed, such as the environment, ends here."""

import json
import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from steadyroll.core.snapshot import Owner
from steadyroll.kube import pod_status
from steadyroll.kube.api import Json
from steadyroll.model import keys
from steadyroll.model.amounts import parse_amount
from steadyroll.statefulset.snapshot import Pod, PodDisruptionBudget, StatefulSet, Strategy

REVISION_LABEL = "controller-revision-hash"
POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"

_ORDINAL = re.compile(r"0|[1-9][0-9]*")


def resource_fields(raw: Json) -> dict[str, Any]:
    meta = raw["metadata"]
    owner = next((each for each in meta.get("ownerReferences", ()) if each.get("controller")), None)
    return {
        "name": meta["name"],
        "uid": meta["uid"],
        "version": int(meta["resourceVersion"]),
        "labels": meta.get("labels", {}),
        "owner": owner and Owner(owner["apiVersion"], owner["kind"], owner["name"], owner["uid"]),
        "terminating": "deletionTimestamp" in meta,
    }


def workload_fields(raw: Json) -> dict[str, Any]:
    meta = raw["metadata"]
    # kubectl keeps a copy of the whole manifest here.
    annotations = {key: value for key, value in meta.get("annotations", {}).items() if "last-applied" not in key}
    return {**resource_fields(raw), "annotations": annotations, "generation": meta.get("generation", 1)}


def field_managers(raw: Json) -> dict[str, tuple[str, ...]]:
    managers: dict[str, tuple[str, ...]] = {}
    for entry in sorted(raw["metadata"].get("managedFields", ()), key=lambda entry: entry.get("time", "")):
        for field in entry.get("fieldsV1", {}).get("f:spec", ()):
            name = field.removeprefix("f:")
            managers[name] = (*managers.get(name, ()), entry.get("manager", ""))
    return managers


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def parse_pod(raw: Json) -> Pod | None:
    """None for a pod that is no ordinal of a StatefulSet."""
    fields = resource_fields(raw)
    set_name, _, ordinal = fields["name"].rpartition("-")
    owner = fields["owner"]
    if not (owner and (owner.kind, owner.name) == ("StatefulSet", set_name) and _ORDINAL.fullmatch(ordinal)):
        return None
    meta, status = raw["metadata"], raw.get("status", {})
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    ready = conditions.get("Ready", {}).get("status") == "True"
    transition = _time(conditions.get("Ready", {}).get("lastTransitionTime"))
    # The kubelet writes Ready=False when it writes startTime, and leaves its time alone until the pod turns Ready.
    started = datetime.fromisoformat(status.get("startTime") or meta["creationTimestamp"])
    containers = status.get("containerStatuses", ())
    return Pod(
        **fields,
        revision=fields["labels"].get(REVISION_LABEL, ""),
        created=datetime.fromisoformat(meta["creationTimestamp"]),
        ready=ready,
        node=raw["spec"].get("nodeName"),
        transition=transition,
        never_ready=not ready and (transition is None or transition <= started),
        trouble=None if ready else pod_status.trouble_of(status, conditions),
        cause=None if ready and not fields["terminating"] else pod_status.why_down(raw, conditions),
        unready_containers=() if ready else pod_status.unready_containers(status),
        grace=raw["spec"].get("terminationGracePeriodSeconds", 30),
        runs=ready or any("running" in each.get("state", ()) for each in containers),
        restarts=sum(each.get("restartCount", 0) for each in containers),
    )


def _requirements(selector: Json) -> tuple[tuple[str, str, tuple[str, ...]], ...]:
    return (
        *((key, "In", (value,)) for key, value in selector.get("matchLabels", {}).items()),
        *(
            (each["key"], each["operator"], tuple(each.get("values", ())))
            for each in selector.get("matchExpressions", ())
        ),
    )


def _selector_text(selector: Json) -> str:
    def term(key: str, operator: str, values: tuple[str, ...]) -> str:
        if operator in ("Exists", "DoesNotExist"):
            return key if operator == "Exists" else f"!{key}"
        if operator == "In" and len(values) == 1:
            return f"{key}={values[0]}"
        return f"{key} {operator.lower()} ({','.join(values)})"

    return ",".join(term(*each) for each in _requirements(selector))


def _strategy(raw: Json) -> Strategy:
    rolling = raw.get("rollingUpdate") or {}
    max_unavailable = None
    with suppress(ValueError):
        max_unavailable = parse_amount(rolling.get("maxUnavailable"))
    return Strategy(raw.get("type", "RollingUpdate"), int(rolling.get("partition") or 0), max_unavailable)


def _original(text: str | None) -> Strategy | None:
    if text is None:
        return None
    try:
        strategy = _strategy(raw := json.loads(text))
        # It is written back as it stands, and a misspelt partition would protect no pod meanwhile.
        unknown = raw.keys() - {"type", "rollingUpdate"}
        unknown |= (raw.get("rollingUpdate") or {}).keys() - {"partition", "maxUnavailable"}
    except (ValueError, TypeError, AttributeError, RecursionError, OverflowError):
        return Strategy("")
    return strategy if strategy.type == "RollingUpdate" and strategy.partition >= 0 and not unknown else Strategy("")


def parse_set(raw: Json) -> StatefulSet:
    fields = workload_fields(raw)
    spec, status = raw["spec"], raw.get("status", {})
    pod = spec["template"]["spec"]
    return StatefulSet(
        **fields,
        replicas=spec.get("replicas", 1),
        first_ordinal=spec.get("ordinals", {}).get("start", 0),
        observed_generation=status.get("observedGeneration", 0),
        update_revision=status.get("updateRevision", ""),
        current_revision=status.get("currentRevision", ""),
        strategy=_strategy(spec.get("updateStrategy", {})),
        original=_original(fields["annotations"].get(keys.ORIGINAL_STRATEGY)),
        ordered=spec.get("podManagementPolicy") != "Parallel",
        min_ready=timedelta(seconds=spec.get("minReadySeconds", 0)),
        images={each["name"]: each.get("image", "") for each in (*pod["containers"], *pod.get("initContainers", ()))},
        claim_templates=tuple(each["metadata"].get("name", "") for each in spec.get("volumeClaimTemplates", ())),
        deletes_claims_when_scaled=spec.get("persistentVolumeClaimRetentionPolicy", {}).get("whenScaled") == "Delete",
        selector=_selector_text(spec["selector"]),
        managers=field_managers(raw),
    )


def parse_pdb(raw: Json) -> PodDisruptionBudget:
    selector, status = raw["spec"].get("selector"), raw.get("status", {})
    return PodDisruptionBudget(
        **resource_fields(raw),
        selector=None if selector is None else _requirements(selector),
        allowed=status.get("disruptionsAllowed", 0),
        width=max(0, status.get("expectedPods", 0) - status.get("desiredHealthy", 0)),
    )
