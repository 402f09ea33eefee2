"""`undo --cancel-open`."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from steadyroll.cli.cluster import as_the_caller, kubernetes, resolve
from steadyroll.cli.connection import command_for, duration_of
from steadyroll.cli.failure import ExitCode, Failure
from steadyroll.cli.finding import other_than
from steadyroll.cli.launch import announce, launch
from steadyroll.cli.options import ConnectionOptions, Following
from steadyroll.cli.text import print_message
from steadyroll.cli.wording import with_ways
from steadyroll.client import InputError, Rollout, Rollouts, Spec, StatefulSetSpec, Target, UnreachableError
from steadyroll.client._undo import Canceller
from steadyroll.core.lookups import Lookup
from steadyroll.core.messages import listed
from steadyroll.core.steps import Done
from steadyroll.kube.statefulsets import read_snapshot
from steadyroll.model.actions import Workflow
from steadyroll.model.names import pod_names
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.lookups import MayStartOn
from steadyroll.statefulset.plan.planner import view_of
from steadyroll.statefulset.plan.stages.validate import validate
from steadyroll.statefulset.preview import NOBODY
from steadyroll.statefulset.state import State


async def cancel_and_undo(spec: Spec, connection: ConnectionOptions, following: Following, reason: str) -> ExitCode:
    limit = None if following.timeout is None else duration_of("--timeout", following.timeout).total_seconds()
    again = f"to finish: {command_for('undo', spec.target, connection, '--cancel-open')}"
    cancelled: list[Rollout] = []

    def on_cancel(rollout: Rollout) -> None:
        cancelled.append(rollout)
        print_message(f"Cancelling the open rollout of {rollout.target}, and waiting until it has tidied up.")

    def unfinished(cause: str) -> str:
        done = (
            "The open rollout was told to cancel, but no undo has started." if cancelled else "Nothing was cancelled."
        )
        return with_ways(f"{cause} {done}", again)

    async def begin(rollouts: Rollouts, spec: Spec) -> Rollout:
        assert isinstance(spec, StatefulSetSpec)
        await _check_input(spec, connection)
        await _check_group(rollouts, spec.target, connection)
        canceller = Canceller(spec, reason, on_cancel)
        try:
            async with asyncio.timeout(limit):
                rollout = await rollouts._undo(canceller)
        except TimeoutError:
            raise Failure(ExitCode.TIMEOUT, unfinished(f"{following.timeout} have passed (--timeout).")) from None
        except asyncio.CancelledError:
            raise Failure(ExitCode.INTERRUPTED, unfinished("Interrupted.")) from None
        except UnreachableError as error:
            raise (UnreachableError(unfinished(str(error))) if cancelled else error) from None
        if canceller.spec.maintenance != spec.maintenance:
            pods = listed(pod_names(canceller.spec.maintenance, spec.name))
            print_message(f"The undo keeps the maintenance of the cancelled rollout, and leaves out {pods}.")
        announce(rollout, "Attached to", reason)
        return rollout

    return await launch(spec, connection, following, begin)


async def _check_group(rollouts: Rollouts, target: Target, connection: ConnectionOptions) -> None:
    """An undo of the group takes back more than was asked for, so it is only offered."""
    other = await other_than(rollouts, target, connection, None)
    if other and other.rollout and other.stands_for(target, connection) and other.rollout.target != target:
        both = f"to cancel it and undo the whole group: {other.command('undo', connection, '--cancel-open')}"
        raise InputError(with_ways(f"{other.fact} Nothing was cancelled.", both))


async def _check_input(spec: StatefulSetSpec, connection: ConnectionOptions) -> None:
    """As the worker will, for whoever may read the cluster."""
    now = datetime.now(UTC)
    state = State.first(spec, now)
    # Only the worker knows on which task queues it starts hooks.
    queues = (action.task_queue for _, action in spec.all_actions() if isinstance(action, Workflow))
    allowed: dict[Lookup[object], object] = {MayStartOn(each): True for each in queues}
    with suppress(UnreachableError), as_the_caller(spec.namespace):
        async with kubernetes(connection, spec.namespace) as api:
            snapshot = await read_snapshot(api, spec.namespace, state)

            def refusal(known: Mapping[Lookup[object], object]) -> object:
                return validate(view_of(state, replace(snapshot, lookup_results={**known, **allowed}), now, NOBODY))

            step = await resolve(api, spec.namespace, refusal, set())
        if isinstance(step, Done) and step.reason in (Reason.INVALID_INPUT, Reason.NOT_FOUND, Reason.UID_MISMATCH):
            raise InputError(f"Nothing was cancelled. {step.message}")
