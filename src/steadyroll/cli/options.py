"""The flags that commands share. Values stay text here: the models check them, as they check any other input."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

_TARGETS = "statefulset/NAME (or sts/NAME), group/NAME, workerdeployment/NAME or waves/NAME."

TargetName = Annotated[str, Argument(metavar="TARGET", help=_TARGETS)]
TargetNameOrFile = Annotated[str | None, Argument(metavar="TARGET", help=f"{_TARGETS} Optional if -f names one.")]
Output = Annotated[Literal["text", "json"], Option("--output", "-o", help="Output format.")]
ReasonText = Annotated[str, Option(metavar="TEXT", help="Why, for the status and the history.", show_default=False)]
Strict = Annotated[bool, Option("--strict", help="Exit 3 if skipped pods remain.")]
StealLease = Annotated[bool | None, Option("--steal-lease", help="Displace a rollout that this Temporal cannot find.")]


def _value(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


@dataclass(frozen=True)
class ConnectionOptions:
    """Which cluster, which namespace, and which worker."""

    namespace: Annotated[
        str | None, _value("NAME", "The Kubernetes namespace. Default: the context's.", "--namespace", "-n")
    ] = None
    context: Annotated[str | None, _value("NAME", "The kubeconfig's context. Default: its current one.")] = None
    kubeconfig: Annotated[str | None, _value("FILE", "Default: KUBECONFIG, else ~/.kube/config.")] = None
    task_queue: Annotated[str, _value("NAME", "The worker's task queue.")] = "steadyroll"
    request_timeout: Annotated[str, _value("DURATION", "How long Temporal or a worker may take to answer.")] = "15s"


@dataclass(frozen=True)
class CallerOptions(ConnectionOptions):
    """For a command that starts or steers."""

    by: Annotated[str | None, _value("NAME", "Who does this, for the history. Default: USER@HOST.")] = None


@dataclass(frozen=True)
class Ending:
    """When to stop following a rollout, and what counts as success."""

    timeout: Annotated[str | None, _value("DURATION", "Exit 4 after this long. The rollout goes on.")] = None
    strict: Strict = False
    output: Output = "text"


@dataclass(frozen=True)
class Following(Ending):
    detach: Annotated[bool, Option("--detach", "-d", help="Return once the worker has accepted the input.")] = False


@dataclass(frozen=True)
class TuningFlags:
    """What `configure` can change. Here and below, a field has the name of the input's field."""

    delay: Annotated[
        str | None, _value("DURATION", "How long a new pod must stay Ready before the next one goes, such as 30s.")
    ] = None
    max_unavailable: Annotated[str | None, _value("N|N%", "How many pods of a set, or zone, may be down.")] = None
    ready_timeout: Annotated[str | None, _value("DURATION", "When a replacement counts as stalled.")] = None
    removal: Annotated[str | None, _value("evict|delete", "Only evict honours PodDisruptionBudgets.")] = None
    windows: Annotated[
        list[str] | None,
        _value("WINDOW", "When pods may go, such as 'Mon-Thu 22:00-04:00 Europe/Berlin'. Repeatable.", "--window"),
    ] = None
    no_windows: Annotated[
        bool | None, Option("--no-windows", help="Lift all windows for this rollout, those of the annotation too.")
    ] = None
    max_unavailable_per_version: Annotated[
        str | None, _value("N|N%", "WorkerDeployment: how many pods of each version may be down.")
    ] = None
    max_surge_per_version: Annotated[
        str | None, _value("N|N%", "WorkerDeployment: how many extra pods each version may have.")
    ] = None
    roles: Annotated[
        list[str] | None,
        _value(
            "ROLE=DOWN[,SURGE]", "WorkerDeployment: the limits of current, target or deprecated. Repeatable.", "--role"
        ),
    ] = None
    build_ids: Annotated[
        list[str] | None,
        _value("ID=DOWN[,SURGE]", "WorkerDeployment: the limits of one build. Repeatable.", "--build-id"),
    ] = None


@dataclass(frozen=True)
class PolicyFlags(TuningFlags):
    """How to roll."""

    file: Annotated[
        Path | None, _value("FILE", "The input as YAML or JSON; - is stdin. Flags win.", "--file", "-f")
    ] = None
    only: Annotated[list[str] | None, _value("PODS", "Roll these pods and no other: 2,5. Repeatable.")] = None
    maintenance: Annotated[list[str] | None, _value("PODS", "Pods to leave alone: 1,3 or cache-1. Repeatable.")] = None
    paused: Annotated[bool | None, Option("--paused/--no-paused", help="Start paused.")] = None
    order: Annotated[str | None, _value("descending|ascending", "By ordinal.")] = None
    last: Annotated[list[str] | None, _value("PODS", "Pods to roll last. Repeatable.")] = None
    leader_selector: Annotated[
        str | None, _value("SELECTOR", "The leader's labels, such as role=primary. It goes last, wherever it moves.")
    ] = None
    zone_label: Annotated[str | None, _value("KEY", "Roll zone by zone, by this label of the pods or their nodes.")] = (
        None
    )
    pause_after: Annotated[
        list[str] | None,
        _value(
            "N|N%|set|zone|followers",
            "Checkpoints: pause after so many pods, after each set or zone, or before the leader. Repeatable.",
        ),
    ] = None
    set_delay: Annotated[str | None, _value("DURATION", "The wait between two sets, or zones.")] = None
    on_stall: Annotated[str | None, _value("wait|fail|rollback", "What a stall leads to.")] = None
    gate: Annotated[
        list[str] | None, _value("QUERY", "A Prometheus query to check before each removal. For several, use -f.")
    ] = None
    gate_at_least: Annotated[str | None, _value("NUMBER", "The gate's lower bound.")] = None
    gate_at_most: Annotated[str | None, _value("NUMBER", "The gate's upper bound.")] = None
    gate_interval: Annotated[str | None, _value("DURATION", "How often the gate is read.")] = None
    gate_timeout: Annotated[str | None, _value("DURATION", "When a failing gate counts as a stall.")] = None
    wait_for_maintenance: Annotated[
        bool | None, Option(help="Stay open, and roll skipped pods when they leave maintenance.")
    ] = None
    maintenance_spends_budget: Annotated[
        bool | None, Option(help="Count a pod that is down for maintenance as unavailable.")
    ] = None
    create_blocked_pods: Annotated[
        bool | None, Option(help="Under OrderedReady, create the pods that a pod in maintenance blocks.")
    ] = None
    ignore_other_driver: Annotated[bool | None, Option(help="Roll even though an operator may roll the set.")] = None
    steal_lease: StealLease = None
    uid: Annotated[str | None, _value("UID", "The object's UID. Default: read from the cluster.", "--uid")] = None
    enforce: Annotated[
        bool | None, Option(help="WorkerDeployment: stay open, to cover new versions and undo drift.")
    ] = None


Images = Annotated[
    list[str] | None, _value("CONTAINER=IMAGE", "Write this image to the template first. Repeatable.", "--image")
]


def flat(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each dataclass parameter as that class's fields, so that commands can share groups of flags."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: each.annotation for name, each in own.items() if is_dataclass(each.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}
    parameters = [
        each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name in own
        for each in (fields[name].values() if name in groups else [own[name]])
    ]

    @functools.wraps(command)
    def call(**values: object) -> None:
        made = {name: group(**{field: values.pop(field) for field in fields[name]}) for name, group in groups.items()}
        command(**values, **made)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call
