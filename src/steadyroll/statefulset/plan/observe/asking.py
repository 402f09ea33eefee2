"""Asks pods: whether they lead, and whether they pass their checks. The pods of one question are asked together."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from steadyroll.model.actions import Check, describe
from steadyroll.model.selectors import matches, parse_selector
from steadyroll.statefulset.calls import Answer
from steadyroll.statefulset.lookups import Ask
from steadyroll.statefulset.plan.observe.scope import Member
from steadyroll.statefulset.snapshot import Pod, Snapshot


@dataclass(frozen=True)
class Failure:
    member: Member
    pod: Pod
    place: int
    answer: Answer

    @property
    def check(self) -> Check:
        return self.member.actions.checks[self.place]

    def __str__(self) -> str:
        action = f" ({describe(self.check.in_pod)})" if self.check.in_pod else ""
        return f"{self.pod.name} fails checks.{self.place}{action}: {self.answer.said}"


def ready_pods(members: Sequence[Member]) -> list[tuple[Member, Pod]]:
    pods = ((member, pod) for member in members for _, pod in sorted(member.pods.items()))
    return [(member, pod) for member, pod in pods if pod.ready and not pod.terminating]


def ask_leader(snapshot: Snapshot, pods: Sequence[tuple[Member, Pod]]) -> dict[str, Answer]:
    """By pod, whether it leads. The pods of a set without `leader` are left out."""
    answers, asks = {}, []
    for member, pod in pods:
        leader = member.actions.leader
        if leader and leader.in_pod:
            asks.append(Ask(pod.name, pod.uid, leader.in_pod, "leader"))
        elif leader and leader.selector:
            answers[pod.name] = Answer(passed=matches(parse_selector(leader.selector), pod.labels))
    return answers | {ask.pod: answer for ask, answer in zip(asks, snapshot.lookup_all(asks), strict=True)}


def leaders_among(snapshot: Snapshot, pods: Sequence[tuple[Member, Pod]]) -> list[str]:
    return [name for name, answer in ask_leader(snapshot, pods).items() if answer.passed]


def ask_checks(
    snapshot: Snapshot,
    pods: Sequence[tuple[Member, Pod]],
    purpose: Literal["turn", "replacement"],
    next_pods: Collection[str] = (),
) -> list[Failure]:
    """The checks that fail. Only `next_pods` are asked those with `pods: next`."""
    spared = [(member, pod) for member, pod in pods if any(each.pods == "followers" for each in member.actions.checks)]
    leaders = leaders_among(snapshot, spared)
    leaders = leaders if len(leaders) == 1 else []
    asked = [
        (member, pod, place, Ask(pod.name, pod.uid, check.in_pod, purpose, check.interval.total_seconds()))
        for member, pod in pods
        for place, check in enumerate(member.actions.checks)
        if check.in_pod
        and {"all": True, "followers": pod.name not in leaders, "next": pod.name in next_pods}[check.pods]
    ]
    answers = snapshot.lookup_all(ask for *_, ask in asked)
    return [
        Failure(member, pod, place, answer)
        for (member, pod, place, _), answer in zip(asked, answers, strict=True)
        if not answer.passed
    ]
