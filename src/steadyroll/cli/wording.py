"""The worker speaks of signals and fields, as an SDK needs. A person at the command line gets commands and flags."""

import json
import re
import shlex
from collections.abc import Iterator

from steadyroll.cli.connection import cluster_flags, command_for, split_target
from steadyroll.cli.inputs import flag_for
from steadyroll.cli.options import ConnectionOptions
from steadyroll.client import ConflictError, Progress, Target
from steadyroll.model import keys
from steadyroll.model.progress import TargetProgress
from steadyroll.model.reasons import Reason
from steadyroll.model.spec import Tuning
from steadyroll.model.worker_deployment_spec import WorkerDeploymentTuning

_RESUME = " Send the signal resume to go on."
_APPROVAL = re.compile(r' Send the signal resume with \{"wave": (\d+)\} to go on\.$')
_VERSION_LIMIT = "configure --max-unavailable-per-version N"

# Each row: the worker's phrase, its replacement, what the command is for, and the command without its target.
_PHRASES = (
    (
        "send configure with removal: delete",
        "bypass the PodDisruptionBudget",
        "to bypass it",
        "configure --removal delete",
    ),
    (
        " In an emergency, send configure with an empty list of windows.",
        "",
        "to lift them in an emergency",
        "configure --no-windows",
    ),
    ("configure a higher maxUnavailable", "raise maxUnavailable", "to raise it", "configure --max-unavailable N"),
    ("or raise maxUnavailable", "or raise maxUnavailable", "to raise it", "configure --max-unavailable N"),
    (" The signal configure makes steadyroll try again at once.", "", "to try again at once", _VERSION_LIMIT),
    ("with the signal configure", "to the rollout", "to give it", _VERSION_LIMIT),
    ("send restart again", "restart again", "to restart again", "restart"),
    (
        " To replace its pods all the same, start a rollout with restart.",
        "",
        "to replace its pods all the same",
        "restart",
    ),
    ("later rollout or release does", "later rollout or release does", "to release it", "release"),
    ("an undo restores the rest", "an undo restores the rest", "to undo", "undo"),
    ("An undo takes back", "An undo takes back", "if that change is at fault", "undo"),
)
# The worker says this only of a release that it has found at fault.
_BAD_RELEASE = "Fix or revert the template and it is replaced again"
_FAILS_A_TEST = (
    Reason.GATE_FAILING,
    Reason.GATE_TIMEOUT,
    Reason.CHECK_FAILING,
    Reason.CHECK_TIMEOUT,
    Reason.HOOK_TIMEOUT,
)
_FLAGS = {
    "with stealLease": "with --steal-lease",
    "with ignoreOtherDriver": "with --ignore-other-driver",
    "with createBlockedPods": "with --create-blocked-pods",
    "use removal: delete": "use --removal delete",
    "removal: delete does": "--removal delete does",
    "give it in the input": "give --max-unavailable-per-version, put it in the input",
    "start a rollout with restart": "give --restart",
    "the signal resume": "steadyroll resume",
}


def reworded(progress: Progress, target: Target, connection: ConnectionOptions) -> Progress:
    warnings = tuple(_reworded(each, progress, target, connection) for each in progress.warnings)
    waves = tuple(wave.but(targets=tuple(_reworded_row(each) for each in wave.targets)) for wave in progress.waves)
    message = _reworded(progress.message, progress, target, connection)
    return progress.but(message=message, warnings=warnings, waves=waves)


def _reworded_row(row: TargetProgress) -> TargetProgress:
    """Its advice is about its own target, on its own task queue."""
    if not (row.message and row.phase):
        return row
    kind, name = split_target(row.target)
    own = Progress(phase=row.phase, reason=row.reason, message=row.message)
    target, connection = (
        Target(namespace=row.namespace, kind=kind, name=name),
        ConnectionOptions(task_queue=row.task_queue),
    )
    return row.but(message=_reworded(row.message, own, target, connection))


def with_flags(text: str) -> str:
    for theirs, ours in _FLAGS.items():
        text = text.replace(theirs, ours)
    return text


def with_ways(text: str, *ways: str) -> str:
    """Commands come last and have no full stop, so that they can be copied."""
    if not (tail := "; ".join(dict.fromkeys(ways))):
        return text
    return f"{text} {tail[0].upper()}{tail[1:]}" if text.endswith((".", "?")) else f"{text}; {tail}"


def _reworded(text: str, progress: Progress, target: Target, connection: ConnectionOptions) -> str:
    if approval := _APPROVAL.search(text):
        command = command_for("resume", target, connection, "--wave", approval[1])
        return (
            text[: approval.start()]
            if progress.phase.closed
            else with_ways(text[: approval.start()], f"to approve it: {command}")
        )
    # What comes before this is a person's reason or payload, and stays as it is.
    if text.endswith(_RESUME):
        cause = text.removesuffix(_RESUME)
        cause = "The rollout is paused." if cause == "Paused by signal." else cause
        return (
            cause
            if progress.phase.closed
            else with_ways(cause, f"to go on: {command_for('resume', target, connection)}")
        )
    ways = [*_lifting(text, target, connection), *_add_maintenance_command(text, progress, target, connection)]
    for theirs, ours, purpose, command in _PHRASES:
        verb, *flags = command.split()
        # A rollout that has ended may quote what held it up, but takes no signal.
        if theirs in text and not (verb == "configure" and progress.phase.closed):
            text = text.replace(theirs, ours)
            ways.append(f"{purpose}: {command_for(verb, target, connection, *flags)}")
    if _blames_the_release(text, progress):
        flags = [] if progress.phase.closed else ["--cancel-open"]
        ways.append(f"to go back: {command_for('undo', target, connection, *flags)}")
    return with_ways(with_flags(text), *ways)


def _blames_the_release(text: str, progress: Progress) -> bool:
    """A restart has no release to go back from, and a test that fails before any removal says nothing against one."""
    if progress.phase.closed and progress.reason != Reason.FAILED_ON_STALL:
        return False
    failing = progress.reason in (*_FAILS_A_TEST, Reason.FAILED_ON_STALL) and text == progress.message
    only_restarts = progress.restarted_at and (progress.change or "restart").split(",")[0] == "restart"
    return _BAD_RELEASE in text or bool(failing and progress.replaced and not only_restarts)


def _lifting(text: str, target: Target, connection: ConnectionOptions) -> Iterator[str]:
    if paused_by_annotation := re.match(rf"(\S+) has {keys.PAUSED}\.", text):
        kind = "workerdeployment" if target.kind == "workerdeployment" else "statefulset"
        # It may be either.
        patch = json.dumps({"metadata": {each: {keys.PAUSED: None} for each in ("labels", "annotations")}})
        words = [
            f"{kind}/{paused_by_annotation[1]}",
            "-n",
            target.namespace,
            *cluster_flags(connection),
            "--type",
            "merge",
            "-p",
            patch,
        ]
        yield f"to remove it: kubectl patch {shlex.join(words)}"


def _add_maintenance_command(
    text: str, progress: Progress, target: Target, connection: ConnectionOptions
) -> Iterator[str]:
    """The advice is about the pod to bring back, or else the first one named. Only this rollout's own are offered."""
    if progress.phase.closed or not re.search(r"put it in maintenance|, or in maintenance\.", text):
        return
    named = re.search(r"Bring (\S+) back, or put it", text) or re.match(r"(\S+-\d+)\b", text)
    if named and any(each.name == named[1].rpartition("-")[0] for each in progress.sets):
        yield f"to put it in maintenance: {command_for('maintenance add', target, connection, named[1])}"


def conflict(error: ConflictError, asked: dict[str, object], target: Target, connection: ConnectionOptions) -> str:
    """`asked` is the input that was refused, as JSON."""
    fields = {re.sub(r"[A-Z]", lambda upper: f"_{upper[0].lower()}", each): asked.get(each) for each in error.fields}
    cancel = f"to cancel it: {command_for('cancel', target, connection)}"
    follow = f"to follow it: {command_for('status', target, connection, '--watch')}"
    opened = f"{target} has an open rollout"
    if not fields:
        return with_ways(str(error), follow, cancel)
    if "uid" in fields:
        cause = "for an object with another UID: it was created again, or this task queue serves another cluster"
        return with_ways(f"{opened} {cause}. Check --context and --task-queue.", follow)
    if fields.get("undo"):
        both = f"to cancel it and undo: {command_for('undo', target, connection, '--cancel-open')}"
        return with_ways(f"{opened}, which must end before undo can start.", both)
    if fields.get("release"):
        again = f"then: {command_for('release', target, connection)}"
        return with_ways(f"{opened}, which must end before release can start.", cancel, again)
    if "release" in fields:
        return with_ways(
            f"{opened} that is a release, and removes no pod. Try again once it has ended.", follow, cancel
        )
    if "only" in fields:
        return with_ways(f"{opened} for other pods. Try again once it has ended.", follow, cancel)
    other = f"{opened} with another value of {', '.join(error.fields)}."
    ways = [way for field, value in fields.items() if (way := _steering(field, value, target, connection))]
    if len(ways) < len(fields):
        return with_ways(f"{other} Leave that out to attach, or cancel it and start again.", cancel)
    return with_ways(other, *ways)


def _steering(field: str, value: object, target: Target, connection: ConnectionOptions) -> str | None:
    """The command that gives an open rollout this value."""
    match field, value:
        case "restart", True:
            return f"to have it restart the pods too: {command_for('restart', target, connection)}"
        case "paused", bool():
            verb = "pause" if value else "resume"
            return f"to {verb} it: {command_for(verb, target, connection)}"
        case "maintenance", [_, *_] as pods:
            return f"to add these pods: {command_for('maintenance add', target, connection, *map(str, pods))}"
        case "windows", list() as windows:
            flags = [word for each in windows for word in ("--window", each)] or ["--no-windows"]
            return f"to change them: {command_for('configure', target, connection, *flags)}"
        case _, str() | int() if field in Tuning.model_fields or field in WorkerDeploymentTuning.model_fields:
            return f"to change it: {command_for('configure', target, connection, flag_for(field), str(value))}"
    return None
