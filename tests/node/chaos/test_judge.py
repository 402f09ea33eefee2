"""The judge can fail, in each of its ways."""

import pytest

from tests.node.chaos.judge import problems
from tests.node.chaos.service import Sample, Service
from tests.support.audit import Audit, PodEvent

# Each sign is one second: a member serves (.), listens but does not answer (?), or is not there (x).
ONE_BY_ONE = {"a": ".xx?..........", "b": "......x?......", "c": "..........?xx."}


def judged(answers=ONE_BY_ONE, down=((1, 2), (6, 7), (10, 11)), stored_by_b=(1, 2, 3)):
    service = Service(answers)
    for member, signs in answers.items():
        service.samples[member] = [Sample(at, at + 0.1, sign == ".", sign != "x") for at, sign in enumerate(signs)]
    events = [PodEvent("etcd", member, "old", "ready", 0) for member in answers]
    for member, (gone, back) in zip(answers, down, strict=False):
        events += [PodEvent("etcd", member, member, "gone", gone), PodEvent("etcd", member, "new", "ready", back)]
    audit = Audit(sorted(events, key=lambda event: event.at))
    return problems(audit, service.outages(), {1, 2}, {"a": {1, 2}, "b": set(stored_by_b), "c": {1, 2}})


def test_one_member_at_a_time_passes_and_an_election_is_no_outage():
    assert judged() == []
    assert judged(ONE_BY_ONE | {"b": "..??..x?......", "c": "..??......?xx."}) == []


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"answers": ONE_BY_ONE | {"a": ".xx?????......"}}, "neither a nor b served"),
        ({"answers": ONE_BY_ONE | {"c": "..??.........."}}, "no outage of ['c']"),
        ({"down": ((1, 8), (6, 7), (10, 11))}, "b was removed while ['a']"),
        ({"down": ((1, 2), (6, 7))}, "Each pod should go once"),
        ({"stored_by_b": (1, 3)}, "b lacks 1 acknowledged writes, of which the first is 2"),
    ],
)
def test_each_fault_is_found(change, problem):
    [found] = judged(**change)
    assert problem in found
