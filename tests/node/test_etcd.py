"""The recipe examples/etcd.yaml, rolled under a writing client."""

import pytest

from tests.node.databases.etcd import Etcd, EtcdReadyEarly
from tests.node.databases.trial import running, with_steadyroll


async def prepare():
    await Etcd.download()


@pytest.mark.parametrize("kind", [Etcd, EtcdReadyEarly], ids=["as written, with no shell", "Ready before it serves"])
async def test_the_leader_goes_last_and_hands_over_once_and_no_write_is_lost(cluster, node, temporal, worker, kind):
    # By ordinal, etcd-2 would go first.
    async with running(kind, cluster, node, leader=2) as etcd:
        term = int((await etcd.status("etcd-2"))["raftTerm"])
        trial = await with_steadyroll(etcd, temporal, worker.task_queue)
        # A member that left before the last one served would have cost the quorum, and so an election.
        assert int((await etcd.status("etcd-2"))["raftTerm"]) == term + 1

    assert trial.removed == ["etcd-1", "etcd-0", "etcd-2"]
    assert not trial.lost
    audit = (await cluster.audit()).since(trial.began)
    audit.assert_max_unavailable(1)

    [(first, _), (_, handed_over)] = trial.leaders
    assert first == "etcd-2"
    leader = audit.removals[-1].event
    [gone] = [event for event in audit.events if (event.uid, event.state) == (leader.uid, "gone")]
    assert leader.earliest < handed_over < gone.at
