"""One look at one target: read, decide, write the Lease, start. It is safe to lose or repeat at any point."""

import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace

from steadyroll.activities.kube.api import Api
from steadyroll.activities.kube.leases import put_lease, read_lease
from steadyroll.model.keys import RECORD
from steadyroll.model.lease import Lease
from steadyroll.model.target import Target
from steadyroll.model.watched import WATCHED, Watched
from steadyroll.plan.auto import Facts, Verdict, decide, followed
from steadyroll.plan.survey import Complaint, Survey
from steadyroll.watcher.runs import Runs
from steadyroll.watcher.source import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    # Something that no watch reports may change the verdict.
    look_again: bool
    complaints: tuple[Complaint, ...]


async def look(api: Api, runs: Runs, source: Source, target: Target, returned: Mapping[str, int]) -> Finding:
    # A watch may lag, so it only ever shows that there is nothing to do.
    for fresh in (False, True):
        lease = await read_lease(api, target.namespace, target.lease_name)
        survey = await source.survey(target, fresh=fresh)
        if lease.unreadable:
            return _stuck(survey, "UnreadableSetting", _unreadable(target, RECORD))
        try:
            watched = Watched.model_validate_json(lease.annotations.get(WATCHED, "{}"))
        except ValueError:
            return _stuck(survey, "UnreadableSetting", _unreadable(target, WATCHED))
        facts = Facts(lease, watched, survey.candidates, survey.input is not None, returned, observed=survey.observed)
        if facts.candidates or followed(lease) or watched != Watched():
            facts = await _with_runs(runs, target, facts)
        verdict = decide(facts, str(uuid.uuid4()))
        writes = (verdict.watched, verdict.record) != (watched, lease.record)
        if not writes and verdict.step != "start":
            break
    else:
        if writes:
            await _write(api, target, lease, verdict)
        if verdict.step == "start":
            await _start(runs, source, target, survey, verdict)

    if verdict.step == "lease is held":
        return _stuck(survey, "LeaseHeld", _held(target))
    if verdict.refusal:
        refused = (Complaint(each, "RolloutRefused", _refused(target, verdict.refusal)) for each in survey.labelled[:1])
        return Finding(False, (*survey.complaints, *refused))
    # An owner's maintenance is not watched.
    owned = any(each.owner for each in survey.labelled) and any(
        each.skipped for each in verdict.watched.handled.values()
    )
    return Finding(verdict.step != "rest" or owned, survey.complaints)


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


async def _write(api: Api, target: Target, lease: Lease, verdict: Verdict) -> None:
    annotations = {**lease.annotations, WATCHED: verdict.watched.model_dump_json(exclude_none=True)}
    # A terminated holder is released, since Temporal forgets it in time, and then only stealLease would help.
    held = lease.held and verdict.step == "wait"
    await put_lease(api, target.namespace, replace(lease, annotations=annotations), verdict.record, held=held)


async def _start(runs: Runs, source: Source, target: Target, survey: Survey, verdict: Verdict) -> None:
    assert survey.input
    assert verdict.watched.ticket
    given = {**survey.input, "maintenance": verdict.spared} if verdict.spared else survey.input
    if await runs.start(source.workflow, target, given, verdict.watched.ticket.id):
        log.info("Started a rollout of %s in namespace %s", target, target.namespace)


def _stuck(survey: Survey, reason: str, message: str) -> Finding:
    complaints = tuple(Complaint(each, reason, message) for each in survey.labelled[:1])
    return Finding(bool(complaints), survey.complaints + complaints)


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
