"""`plan`: reads the cluster, has the planner play the rollout through, and prints what it did."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import groupby

from pydantic.alias_generators import to_camel
from pydantic_core import to_json
from rich.text import Text

from steadyroll.cli.cluster import kubernetes, resolve, uid_of
from steadyroll.cli.connection import command_for
from steadyroll.cli.display import badge, version_title
from steadyroll.cli.exit_codes import BAD_INPUT
from steadyroll.cli.failure import ExitCode
from steadyroll.cli.options import ConnectionOptions
from steadyroll.cli.rollout_operator import reliance_on_operator
from steadyroll.cli.screen import print_json, stdout_console
from steadyroll.cli.text import plain
from steadyroll.cli.wording import with_flags, with_ways
from steadyroll.client import InputError, Phase, Progress, Spec, StatefulSetSpec, WorkerDeploymentSpec
from steadyroll.core.lease import Lease
from steadyroll.core.messages import listed
from steadyroll.kube.api import Api
from steadyroll.kube.errors import Denied
from steadyroll.kube.kinds import REVISIONS, SETS
from steadyroll.kube.leases import read_lease
from steadyroll.kube.statefulsets import read_pdbs, read_snapshot
from steadyroll.kube.worker_deployments import read_versions
from steadyroll.model import keys
from steadyroll.model.actions import Exec, Http, Workflow, describe
from steadyroll.model.durations import format_duration
from steadyroll.model.names import pod_names
from steadyroll.model.spec import Policy
from steadyroll.statefulset.plan.observe import set_actions
from steadyroll.statefulset.plan.observe.scope import Member
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.preview import Preview, Previewer, PreviewStep
from steadyroll.statefulset.snapshot import StatefulSet
from steadyroll.statefulset.state import State
from steadyroll.worker_deployment.preview import preview_versions
from steadyroll.worker_deployment.state import VersionsState

_ALWAYS_SHOWN = ("removal", "order", "ready_timeout", "on_stall")
_SHOWN_FOR_EACH_SET = ("delay", "max_unavailable", "maintenance", *set_actions.FIELDS)
_ORIGINS = {"input": "from your input", "default": "default"}


@dataclass
class Plan:
    steps: list[PreviewStep]
    outcome: Progress | None
    # The name, the value, and where it came from.
    settings: list[tuple[str, str, str]] = field(default_factory=list)
    # The pods that come after the outcome, if the rollout gets past it.
    later: tuple[str, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    least_time: str | None = None
    leader: str | None = None
    # By pod, as `zoneLabel` gives them.
    zones: dict[str, str] = field(default_factory=dict)


async def show_plan(spec: Spec, connection: ConnectionOptions, output: str) -> ExitCode:
    async with kubernetes(connection, spec.namespace) as api:
        await uid_of(api, spec.target)
        plan = await (
            _of_versions(api, spec, connection)
            if isinstance(spec, WorkerDeploymentSpec)
            else _of_sets(api, spec, connection)
        )
    if plan.outcome and plan.outcome.reason in BAD_INPUT:
        raise InputError(with_flags(plan.outcome.message))
    if output == "json":
        print_json(_document(spec, plan))
    else:
        console = stdout_console()
        # No rollout is open to be steered, so only fields become flags.
        plan.outcome = plan.outcome and plan.outcome.but(message=with_flags(plan.outcome.message))
        plan.warnings = [with_flags(each) for each in plan.warnings]
        for indent, text in _lines(spec, plan):
            hanging = 3 if indent else 0
            # A command stays on one line, to be copied.
            width = len(text) if ": steadyroll " in text.plain else console.width - indent - hanging
            for number, line in enumerate(text.wrap(console, width) or [Text()]):
                line.rstrip()
                console.print(Text(" " * (indent + hanging * bool(number))) + line, soft_wrap=True)
    return ExitCode.FAILED if plan.outcome and plan.outcome.phase in (Phase.BLOCKED, Phase.FAILED) else ExitCode.OK


async def _of_versions(api: Api, spec: WorkerDeploymentSpec, connection: ConnectionOptions) -> Plan:
    lease, caveats = Lease(spec.target.lease_name), []
    try:
        lease = await read_lease(api, spec.namespace, lease.name)
    except Denied as error:
        caveats.append(f"You may not {error.permission}, so an open rollout does not show here.")
    snapshot = await read_versions(api, VersionsState(spec=spec))
    preview = preview_versions(spec, snapshot, datetime.now(UTC), beside_open=lease.held)
    caveats += _beside_holder(lease, spec, connection)
    return Plan(
        [PreviewStep(each) for each in preview.writes],
        preview.progress,
        warnings=[*preview.progress.warnings, *caveats],
    )


async def _of_sets(api: Api, spec: StatefulSetSpec, connection: ConnectionOptions) -> Plan:
    now, unchecked = datetime.now(UTC), set[str]()
    state = State.first(spec, now)
    snapshot = await read_snapshot(api, spec.namespace, state)
    revisions: dict[str, str] = {}
    try:
        snapshot = replace(snapshot, pdbs=await read_pdbs(api, spec.namespace))
    except Denied as error:
        unchecked.add(str(error.permission))
    try:
        for sts in snapshot.sets if spec.images else ():
            revisions |= await _revision_with(api, spec.namespace, sts, spec.images)
    except Denied as error:
        unchecked.add(str(error.permission))
    preview = await resolve(api, spec.namespace, Previewer(state, snapshot, now, revisions).play, unchecked)
    reliance = await reliance_on_operator(api, spec.namespace, [each.sts for each in preview.start.targeted], unchecked)
    steps = [
        *preview.steps,
        *([] if preview.outcome or not preview.rest else [PreviewStep("Replace", preview.rest, True)]),
    ]
    return Plan(
        steps=steps,
        outcome=preview.outcome,
        settings=list(_settings(preview.start)),
        later=preview.rest if preview.outcome and not preview.outcome.phase.closed else (),
        skipped={pod: _why_skipped(preview.start, pod) for pod in preview.skipped},
        warnings=[
            *preview.warnings,
            *reliance.messages,
            *_beside_holder(preview.start.lease, spec, connection),
            *_caveats(preview, unchecked),
        ],
        least_time=format_duration(preview.least_time),
        leader=preview.leader,
        zones={each.name: each.zone for owner in preview.start.targeted for each in owner.replicas if each.zone},
    )


async def _revision_with(api: Api, namespace: str, sts: StatefulSet, images: Mapping[str, str]) -> dict[str, str]:
    """Kubernetes takes up an earlier revision whose template is the same, and pods that run it are not outdated."""
    template = (await api.request("GET", SETS.path(namespace, sts.name)))["spec"]["template"]
    for container in (*template["spec"]["containers"], *template["spec"].get("initContainers", ())):
        container["image"] = images.get(container["name"], container["image"])
    history, _ = await api.list(REVISIONS.path(namespace), lambda raw: raw, labelSelector=sts.selector)
    for each in history:
        owned = any(owner["uid"] == sts.uid for owner in each["metadata"].get("ownerReferences", ()))
        if owned and each["data"]["spec"]["template"] == {**template, "$patch": "replace"}:
            return {sts.name: each["metadata"]["name"]}
    return {}


def _settings(view: View) -> Iterator[tuple[str, str, str]]:
    for owner in view.targeted:
        member, of = owner.member, f" of {owner.name}" if view.spec.group else ""
        yield f"delay{of}", format_duration(member.delay), member.delay_from
        if not view.spec.zone_label:
            yield f"maxUnavailable{of}", str(owner.max_unavailable), member.max_unavailable_from
        for zone in (each for each in owner.zones if each.name):
            yield f"maxUnavailable of {zone.title}{of}", str(zone.max_unavailable), member.max_unavailable_from
        if owner.sts.min_ready:
            yield f"minReadySeconds{of}", format_duration(owner.sts.min_ready), "the StatefulSet"
    for owner in view.sets:
        yield from _actions(owner.member, f" of {owner.name}" * (len(view.sets) > 1))
    if view.spec.maintenance_spends_budget and "maintenance_spends_budget" not in view.scope.origins:
        yield "maintenanceSpendsBudget", "true", "leader"
    if view.spec.only:
        yield "only", listed(pod_names(view.spec.only, view.spec.name), 20), "input"
    for name in Policy.model_fields:
        if name not in _SHOWN_FOR_EACH_SET and (name in _ALWAYS_SHOWN or name in view.scope.origins):
            value = Policy().but(**{name: getattr(view.spec, name)}).model_dump(mode="json")[to_camel(name)]
            text = value if isinstance(value, str) else to_json(value).decode()
            yield to_camel(name), text, view.scope.origins.get(name, "default")


def _actions(member: Member, of: str) -> Iterator[tuple[str, str, str]]:
    own, leader = set_actions.annotated(member.sts), member.actions.leader
    if leader and leader.selector:
        yield f"leader{of}", f"selector {leader.selector}", keys.SPEC if own.leader else "input"
    asked = {f"checks.{place}": f", pods: {check.pods}" for place, check in enumerate(own.checks)}
    for place, action in member.actions.all_actions():
        yield (
            f"{place}{of}",
            _in_full(action) + asked.get(place, ""),
            keys.SPEC if place in dict(own.all_actions()) else "input",
        )


def _in_full(action: Http | Exec | Workflow) -> str:
    """Unlike a message, this is shown only to someone who can read the annotation."""
    match action:
        case Http():
            return f"{action.method.upper()} {action.path} on port {action.port}"
        case Exec():
            return f"exec {shlex.join(action.command)}"
        case _:
            return describe(action)


def _why_skipped(view: View, pod: str) -> str:
    if sources := [each.source for each in view.scope.notes.maintenance if pod in each.pods]:
        return f"in maintenance, from {'your input' if sources[0] == 'rollout' else sources[0]}"
    rolled = any(owner.member.has(pod) for owner in view.rolled)
    return "below the partition" if rolled else "its set is paused by annotation"


def _beside_holder(lease: Lease, spec: Spec, connection: ConnectionOptions) -> Iterator[str]:
    if not (lease.held and lease.record):
        return
    held = f"Workflow {lease.record.holder.workflow_id} holds the Lease. While it is open,"
    if isinstance(spec, StatefulSetSpec) and (spec.undo or spec.release):
        see = f"to see it: {command_for('status', spec.target, connection)}"
        yield with_ways(f"{held} {'undo' if spec.undo else 'release'} is refused, unless that is what it does.", see)
    else:
        again = [f"to have it restart the pods: {command_for('restart', spec.target, connection)}"] * spec.restart
        yield with_ways(f"{held} start attaches to it or is refused, and its settings apply.", *again)


def _caveats(preview: Preview, unchecked: set[str]) -> Iterator[str]:
    if preview.start.spec.gates:
        yield "Gates are taken to pass: only the worker can read them."
    if any(member.actions.checks for member in preview.start.scope.members) and preview.steps:
        yield "Checks are asked only for the first step. After that, they are taken to pass."
    if unchecked:
        yield f"You may not {', '.join(sorted(unchecked))}, so an obstacle there does not show here."


def _document(spec: Spec, plan: Plan) -> dict[str, object]:
    return {
        "namespace": spec.namespace,
        "target": str(spec.target),
        "settings": [{"name": name, "value": value, "from": origin} for name, value, origin in plan.settings],
        "steps": [{"action": each.text, "pods": each.pods} for each in plan.steps],
        "pods": [*(pod for each in plan.steps if each.text != "Create" for pod in each.pods), *plan.later],
        "skipped": plan.skipped,
        "outcome": plan.outcome and plan.outcome.model_dump(mode="json", include={"phase", "reason", "message"}),
        "warnings": plan.warnings,
        "leastTime": plan.least_time,
        "leader": plan.leader,
        "zones": plan.zones,
    }


def _lines(spec: Spec, plan: Plan) -> Iterator[tuple[int, Text]]:
    def heading(text: str) -> Iterator[tuple[int, Text]]:
        yield from ((0, Text()), (0, Text(text, "bold")))

    yield 0, Text.assemble("Plan for ", (str(spec.target), "bold"), f" in {spec.namespace}. Nothing is changed.")
    if plan.settings:
        yield from heading("Settings")
        names, values = (min(30, max(len(each[column]) for each in plan.settings)) for column in (0, 1))
        for name, value, origin in plan.settings:
            source = _ORIGINS.get(origin, f"from {origin}")
            yield 2, Text.assemble(plain(f"{name:<{names}}  {value:<{values}}  "), (source, "dim"))
    if plan.steps:
        yield from heading("Steps" + f", while {plan.leader} leads" * bool(plan.leader))
        for number, text in enumerate(_sentences(plan.steps, plan.zones), start=1):
            yield 2, Text.assemble((f"{number}. ", "dim"), plain(text))
    if plan.skipped:
        yield from heading("Skipped")
        for why, pods in groupby(plan.skipped, plan.skipped.get):
            yield 2, Text(plain(f"{', '.join(pods)}: {why}"))
    if plan.outcome:
        if plan.outcome.versions:
            yield from heading("Versions")
            yield from ((2, version_title(each)) for each in plan.outcome.versions)
        yield from heading("It would end as" if plan.outcome.phase.closed else "It would wait as")
        yield 2, Text.assemble(badge(plan.outcome), ": ", plain(plan.outcome.message))
    if plan.later:
        yield 2, Text(f"After that, in this order: {', '.join(plan.later)}.")
    if plan.warnings:
        yield from heading("Warnings")
        yield from ((2, Text.assemble(("- ", "yellow"), plain(each))) for each in plan.warnings)
    if plan.least_time not in (None, "0s"):
        yield from ((0, Text()), (0, Text(f"Delays add at least {plan.least_time} to the time that pods take.")))


def _sentences(steps: list[PreviewStep], zones: Mapping[str, str]) -> Iterator[str]:
    """Steps that follow each other make one sentence, if they have one verb, one zone and one pace."""

    def batched_set(step: PreviewStep) -> str | None:
        return step.pods[0].rpartition("-")[0] if len(step.pods) > 1 and not step.unplayed else None

    def zone_of(step: PreviewStep) -> str:
        return f" of zone {zones[step.pods[0]]}" if step.pods and step.pods[0] in zones and not step.unplayed else ""

    mixed = any(map(batched_set, steps))
    for (verb, batched, zone), group in groupby(steps, lambda each: (each.text, batched_set(each), zone_of(each))):
        alike = list(group)
        if not (pods := [pod for each in alike for pod in each.pods]):
            yield from (each.text for each in alike)
            continue
        pace = " in this order" * (len(pods) > 1)
        if batched:
            pace += f", up to {max(len(each.pods) for each in alike)} together"
        elif pace and mixed and not any(each.unplayed for each in alike):
            pace += ", one at a time"
        yield f"{verb} {len(pods)} pod{'s' * (len(pods) > 1)}{zone}{pace}: {', '.join(pods)}."
