"""One reconcile of one target: read, decide, write the Lease, start. It is safe to lose or repeat at any point."""

import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace

from steadyroll.core.lease import Lease
from steadyroll.kube.api import Api
from steadyroll.kube.leases import put_lease, read_lease
from steadyroll.model.keys import RECORD
from steadyroll.model.target import Target
from steadyroll.watcher.assess import Assessment, Problem
from steadyroll.watcher.decide import Facts, WatcherDecision, decide, followed
from steadyroll.watcher.origin import origin_of
from steadyroll.watcher.runs import Runs
from steadyroll.watcher.source import Source
from steadyroll.watcher.state import WATCHED, Watched

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ReconcileResult:
    # Something that no watch reports may change the decision.
    requeue: bool
    problems: tuple[Problem, ...]


async def reconcile(
    api: Api, runs: Runs, source: Source, target: Target, returned: Mapping[str, int]
) -> ReconcileResult:
    # A watch may lag, so it only ever shows that there is nothing to do.
    for fresh in (False, True):
        lease = await read_lease(api, target.namespace, target.lease_name)
        assessment = await source.assess(target, fresh=fresh)
        if lease.unreadable:
            return _stuck(assessment, "UnreadableSetting", _unreadable(target, RECORD))
        try:
            watched = Watched.model_validate_json(lease.annotations.get(WATCHED, "{}"))
        except ValueError:
            return _stuck(assessment, "UnreadableSetting", _unreadable(target, WATCHED))
        facts = Facts(
            lease, watched, assessment.candidates, assessment.input is not None, returned, observed=assessment.observed
        )
        if facts.candidates or followed(lease) or watched != Watched():
            facts = await _with_runs(runs, target, facts)
        decision = decide(facts, str(uuid.uuid4()))
        writes = (decision.watched, decision.record) != (watched, lease.record)
        if not writes and decision.step != "start":
            break
    else:
        if writes:
            await _write(api, target, lease, decision)
        if decision.step == "start":
            await _start(runs, source, target, assessment, decision)

    if decision.step == "lease is held":
        return _stuck(assessment, "LeaseHeld", _held(target))
    if decision.refusal:
        refused = (
            Problem(each, "RolloutRefused", _refused(target, decision.refusal)) for each in assessment.labelled[:1]
        )
        return ReconcileResult(False, (*assessment.problems, *refused))
    # An owner's maintenance is not watched.
    owned = any(each.owner for each in assessment.labelled) and any(
        each.skipped for each in decision.watched.handled.values()
    )
    return ReconcileResult(decision.step != "rest" or owned, assessment.problems)


async def _with_runs(runs: Runs, target: Target, facts: Facts) -> Facts:
    lease = facts.lease
    if lease.record and (lease.held or followed(lease)):
        facts = replace(facts, holder=await runs.status(lease.record.holder))
        if facts.holder == "open":
            return facts
        if facts.holder == "closed" and followed(lease):
            facts = replace(facts, result=await runs.skips(lease.record.holder))
    elif lease.held:
        facts = replace(facts, holder="unknown")
    return replace(facts, latest=await runs.latest(target))


async def _write(api: Api, target: Target, lease: Lease, decision: WatcherDecision) -> None:
    annotations = {**lease.annotations, WATCHED: decision.watched.model_dump_json(exclude_none=True)}
    # A terminated holder is released, since Temporal forgets it in time, and then only stealLease would help.
    held = lease.held and decision.step == "wait"
    await put_lease(api, target.namespace, replace(lease, annotations=annotations), decision.record, held=held)


async def _start(runs: Runs, source: Source, target: Target, assessment: Assessment, decision: WatcherDecision) -> None:
    assert assessment.input
    assert decision.watched.ticket
    given = {**assessment.input, "maintenance": decision.spared} if decision.spared else assessment.input
    if await runs.start(
        source.workflow, target, given, decision.watched.ticket.id, *origin_of(assessment, decision.watched)
    ):
        log.info("Started a rollout of %s in namespace %s", target, target.namespace)


def _stuck(assessment: Assessment, reason: str, message: str) -> ReconcileResult:
    problems = tuple(Problem(each, reason, message) for each in assessment.labelled[:1])
    return ReconcileResult(bool(problems), assessment.problems + problems)


def _unreadable(target: Target, key: str) -> str:
    return (
        f"No rollout of {target} starts by itself, since {key} of Lease {target.lease_name} cannot be read. A "
        "later release may have written it. Upgrade this worker, or remove that annotation to roll what is outdated."
    )


def _refused(target: Target, cause: str) -> str:
    return (
        f"The rollout of {target} failed. {cause} The next one starts with the next change, or with steadyroll start."
    )


def _held(target: Target) -> str:
    return (
        f"No rollout of {target} starts by itself, since Lease {target.lease_name} is held by a workflow that this "
        "Temporal cannot find. If you are sure that it has ended, start a rollout with stealLease."
    )
