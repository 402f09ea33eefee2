"""Each command's flags and help. Their bodies are imported when they run, so that `--help` is quick."""

from typing import Annotated

from typer import Argument, Option

from steadyroll.cli.failure import run
from steadyroll.cli.options import (
    CallerOptions,
    ConnectionOptions,
    Ending,
    Following,
    Images,
    Output,
    PolicyFlags,
    ReasonText,
    StealLease,
    Strict,
    TargetName,
    TargetNameOrFile,
    TuningFlags,
    flat,
)

_Pods = Annotated[list[str], Argument(metavar="PODS", help="Ordinals or pod names. In a group, names.")]
_Restart = Annotated[bool, Option("--restart", help="Replace each pod once, without editing the template.")]
_Undo = Annotated[bool, Option("--undo", help="Restore the former revision first.")]
_Release = Annotated[bool, Option("--release", help="Remove no pod, and hand the strategy back.")]


@flat
def start(
    target: TargetNameOrFile = None,
    *,
    images: Images = None,
    restart: _Restart = False,
    undo: _Undo = False,
    release: _Release = False,
    policy: PolicyFlags,
    following: Following,
    reason: ReasonText = "",
    connection: CallerOptions,
) -> None:
    """Start a rollout, and follow it.

    If the target has an open rollout and no flag conflicts with it, this attaches to that one. Ctrl-C detaches: the
    rollout goes on. A setting that you leave out comes from the target's labels and annotations.
    """

    async def body() -> int:
        from steadyroll.cli import inputs
        from steadyroll.client import WaveSpec

        spec = inputs.spec_or_waves_of(target, connection, policy, images, restart=restart, undo=undo, release=release)
        if isinstance(spec, WaveSpec):
            from steadyroll.cli import waves

            return await waves.start(spec, connection, following, reason)
        from steadyroll.cli import launch

        return await launch.start(spec, connection, following, reason)

    run(body())


@flat
def plan(
    target: TargetNameOrFile = None,
    *,
    images: Images = None,
    restart: _Restart = False,
    undo: _Undo = False,
    release: _Release = False,
    policy: PolicyFlags,
    output: Output = "text",
    connection: ConnectionOptions,
) -> None:
    """Show what start would do, and change nothing.

    It needs no Temporal. It reads the cluster with your credentials, and assumes that the worker has its
    permissions: doctor checks those. It exits 1 if the rollout would be blocked or would fail. For waves it reads no
    cluster, and asks Temporal whether each target has a worker and no open rollout.
    """

    async def body() -> int:
        from steadyroll.cli import inputs
        from steadyroll.client import WaveSpec

        spec = inputs.spec_or_waves_of(target, connection, policy, images, restart=restart, undo=undo, release=release)
        if isinstance(spec, WaveSpec):
            from steadyroll.cli import waves

            return await waves.show_plan(spec, connection, output)
        from steadyroll.cli.plan import show_plan

        return await show_plan(spec, connection, output)

    run(body())


@flat
def status(
    target: TargetName,
    *,
    watch: Annotated[bool, Option("--watch", "-w", help="Follow the rollout until it closes.")] = False,
    strict: Strict = False,
    output: Output = "text",
    connection: ConnectionOptions,
) -> None:
    """Show where a rollout is, and why it waits.

    Without a terminal, --watch prints a line for each change. A paused rollout exits 0, even if it shows a stall.
    """
    from steadyroll.cli import steering

    run(steering.status(target, connection, watch=watch, strict=strict, output=output))


@flat
def wait(
    target: TargetName,
    *,
    ending: Ending,
    start_timeout: Annotated[
        str, Option(metavar="DURATION", help="Exit 1 if pods are outdated and no rollout starts for this long.")
    ] = "60s",
    connection: ConnectionOptions,
) -> None:
    """Wait until the present template is rolled out.

    It reads the cluster, so that right after an upgrade it does not take an earlier rollout's result for this one's.
    If no pod is outdated and no rollout is open, it says "Nothing to roll." For waves it reads no cluster, and follows
    the latest rollout of that name.
    """
    if target.lower().startswith("waves/"):
        from steadyroll.cli import waves

        return run(waves.wait(target, connection, ending))
    from steadyroll.cli import waiting

    return run(waiting.wait(target, connection, ending, start_timeout))


@flat
def pause(target: TargetName, *, reason: ReasonText = "", connection: CallerOptions) -> None:
    """Remove no more pods.

    Once it has exited 0, no pod is removed until resume. It exits 1 if the rollout has ended.
    """
    from steadyroll.cli import steering

    run(steering.pause(target, connection, reason))


@flat
def resume(
    target: TargetName,
    *,
    wave: Annotated[int | None, Option(metavar="N", min=1, help="Approve this wave, counted from 1.")] = None,
    reason: ReasonText = "",
    connection: CallerOptions,
) -> None:
    """Go on after a pause or a checkpoint, or approve a wave.

    It exits 1 if the annotation steadyroll/paused still holds the rollout, or a wave still waits for approval.
    """
    from steadyroll.cli import steering

    run(steering.resume(target, connection, reason, wave))


@flat
def configure(target: TargetName, *, tuning: TuningFlags, reason: ReasonText = "", connection: CallerOptions) -> None:
    """Change the pace of an open rollout."""
    from steadyroll.cli import steering

    run(steering.configure(target, connection, tuning, reason))


@flat
def add_maintenance(
    target: TargetName,
    pods: _Pods,
    *,
    duration: Annotated[str | None, Option("--duration", metavar="DURATION", help="Lift it after this long.")] = None,
    reason: ReasonText = "",
    connection: CallerOptions,
) -> None:
    """Leave these pods alone, for as long as this rollout lasts.

    Naming a pod that does not exist pauses the rollout. For maintenance that outlasts a rollout, use the annotation
    steadyroll/maintenance.
    """
    from steadyroll.cli import steering

    run(steering.add_maintenance(target, pods, connection, duration, reason))


@flat
def remove_maintenance(target: TargetName, pods: _Pods, *, reason: ReasonText = "", connection: CallerOptions) -> None:
    """Roll these pods again.

    It exits 1 if an annotation or an owner keeps one of them in maintenance.
    """
    from steadyroll.cli import steering

    run(steering.remove_maintenance(target, pods, connection, reason))


@flat
def restart(
    target: TargetNameOrFile = None,
    *,
    only_role: Annotated[
        list[str] | None, Option(metavar="ROLE", help="WorkerDeployment: restart these, not current. Repeatable.")
    ] = None,
    only_build_id: Annotated[
        list[str] | None, Option(metavar="ID", help="WorkerDeployment: restart these, not current. Repeatable.")
    ] = None,
    policy: PolicyFlags,
    following: Following,
    reason: ReasonText = "",
    connection: CallerOptions,
) -> None:
    """Replace each pod once, without editing the template.

    On exit 0 each pod that is not skipped is newer than this command. An open rollout is told to replace them all once
    more, which for a StatefulSet needs a worker of 0.2.0 or later. To attach instead, use start --restart.
    """

    async def body() -> int:
        from steadyroll.cli import inputs, launch

        return await launch.restart(
            inputs.spec_of(target, connection, policy), connection, following, only_role, only_build_id, reason
        )

    run(body())


@flat
def cancel(target: TargetName, *, reason: ReasonText = "", connection: CallerOptions) -> None:
    """End a rollout, and leave the pods as they are.

    It returns once the rollout has tidied up. It restores nothing: undo does.
    """
    from steadyroll.cli import steering

    run(steering.cancel(target, connection, reason))


@flat
def undo(
    target: TargetNameOrFile = None,
    *,
    cancel_open: Annotated[
        bool, Option("--cancel-open", help="First cancel the open rollout, and wait until it has tidied up.")
    ] = False,
    policy: PolicyFlags,
    following: Following,
    reason: ReasonText = "",
    connection: CallerOptions,
) -> None:
    """Go back to the former revision.

    Only the pods that differ are replaced, the broken ones first. With --cancel-open this is the one command out
    of a bad release. It never cancels a rollout that is going back already.
    """

    async def body() -> int:
        from steadyroll.cli import inputs, launch
        from steadyroll.cli.undo import cancel_and_undo

        spec = inputs.spec_of(target, connection, policy, undo=True)
        return await (cancel_and_undo if cancel_open else launch.start)(spec, connection, following, reason)

    run(body())


@flat
def release(
    target: TargetName,
    *,
    steal_lease: StealLease = None,
    following: Following,
    reason: ReasonText = "",
    connection: CallerOptions,
) -> None:
    """Hand a set that was taken over back to Kubernetes.

    It removes no pod, creates those that are owed, undrains those that a terminated rollout left drained, and refuses
    if handing back would restart one.
    """

    async def body() -> int:
        from steadyroll.cli import inputs, launch

        spec = inputs.spec_of(target, connection, PolicyFlags(steal_lease=steal_lease), release=True)
        return await launch.start(spec, connection, following, reason)

    run(body())


@flat
def list_rollouts(
    *,
    all_namespaces: Annotated[bool, Option("--all-namespaces", "-A", help="In every Kubernetes namespace.")] = False,
    closed: Annotated[int, Option(metavar="N", min=0, help="Also show the latest N that have ended.")] = 0,
    output: Output = "text",
    connection: ConnectionOptions,
) -> None:
    """List the open rollouts, as Temporal knows them."""
    from steadyroll.cli import listing

    run(listing.list_rollouts(connection, everywhere=all_namespaces, closed=closed, output=output))


@flat
def history(
    target: TargetName,
    *,
    rollout: Annotated[
        str | None, Option(metavar="N|RUN_ID", help="The timeline of this rollout. 1 is the latest.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Show every event of a long timeline.")] = False,
    output: Output = "text",
    connection: ConnectionOptions,
) -> None:
    """Show past rollouts, and who did what, when and why.

    The timeline is that of the latest rollout, and after an undo also that of the one that it reverted. It needs
    Temporal alone, and no worker.
    """
    from steadyroll.cli import history

    run(history.history(target, connection, rollout=rollout, everything=everything, output=output))


@flat
def doctor(
    *,
    service_account: Annotated[
        str | None, Option(metavar="NAMESPACE/NAME", help="Check the worker's permissions, in place of your own.")
    ] = None,
    output: Output = "text",
    connection: ConnectionOptions,
) -> None:
    """Check Temporal, the worker, the cluster and the permissions.

    It exits 5 if one of the first three does not answer, and 1 if a permission is missing that every rollout needs. A
    feature that is "off" matters only if you use it. With no rollout open, a worker counts for 90 s after its last
    poll, whose age is shown.
    """
    from steadyroll.cli import doctor

    run(doctor.doctor(connection, service_account, output))


def demo() -> None:
    """Watch a rollout in a throwaway sandbox.

    It needs no cluster, no Docker and no root, and ends by itself. The first run downloads the servers.
    """
    from steadyroll.cli import demo

    run(demo.demo())


def sandbox() -> None:
    """Run a sandbox to try things in, until Ctrl-C.

    It has a sample StatefulSet, a sample WorkerDeployment and a worker, and prints the variables to export.
    """
    from steadyroll.cli import demo

    run(demo.sandbox())
