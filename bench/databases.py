"""`make bench-databases` rolls each recipe of examples/ under a writing client, by RollingUpdate and by steadyroll.

It needs root, and starts a real node unless it runs on one. Each trial applies the manifest afresh, with images made
from conda-forge's or Debian's builds and volumes in memory. Trials run one at a time. The leader is moved to ordinal 2,
or to `--leader`. RollingUpdate takes that pod first; a leader at ordinal 0 would go last with either. The rollout is a
change of one template annotation, and steadyroll has no settings but the recipe's.

One client writes a new key every 20 ms, straight to a pod. It stays with that pod until a write fails or takes 0.5 s,
and then takes the next Ready one. The longest time without a write is between two acknowledgements. Afterwards all keys
are read from the leader, and an acknowledged one that is missing is lost. Each member is asked every 0.1 s whether it
leads, and a change is counted when another one alone says so. The total time runs from the template's change until all
three new pods are Ready and follow one leader.

Both ways get the same pod template, which has no preStop hook. Valkey's client asks a Sentinel for the primary after
each failure. Under RollingUpdate the benchmark unseals each new Vault pod as soon as it listens.

`etcd-ready-early` is the etcd recipe with pods that are Ready before they serve, under both ways of rolling: they have
no readiness probe, and etcd starts 6 s after its container.
"""

import argparse
import os
import sys

from bench.figure import Figure
from bench.rig import rig
from tests.node.databases.database import MEMBERS
from tests.node.databases.etcd import Etcd, EtcdReadyEarly
from tests.node.databases.patroni import Patroni
from tests.node.databases.trial import running, with_kubernetes, with_steadyroll
from tests.node.databases.valkey import Valkey
from tests.node.databases.vault import Vault
from tests.node.harness import launch
from tests.node.harness.node import ATTACH, Node
from tests.node.logs import print_logs
from tests.support.shared import attach_or_start_sandbox
from tests.support.waiting import until

DATABASES = {"etcd-ready-early": EtcdReadyEarly, "etcd": Etcd, "patroni": Patroni, "valkey": Valkey, "vault": Vault}
KUBERNETES, STEADYROLL = "RollingUpdate", "steadyroll"


async def main(names, leader):
    if ATTACH not in os.environ:
        for name in names:
            await DATABASES[name].download()
        return await launch.run(sys.executable, "-m", "bench.databases", *sys.argv[1:])
    missed = False
    async with attach_or_start_sandbox() as sandbox:
        for name in names:
            print(f"\n{name}", flush=True)
            for way in (KUBERNETES, STEADYROLL):
                trial = await _trial(sandbox, DATABASES[name], way, leader)
                leaders = ", ".join(member for member, _ in trial.leaders)
                print(f"  {way} removed {', '.join(trial.removed)}; the leaders were {leaders}")
                for figure in _figures(DATABASES[name], way, trial):
                    print(f"  {figure}", flush=True)
                    missed |= figure.missed
    return int(missed)


async def _trial(sandbox, kind, way, leader):
    async with rig(sandbox) as bench:
        cluster = bench.cluster
        try:
            async with running(kind, cluster, Node.attach(), leader) as database:
                if way == KUBERNETES:
                    return await with_kubernetes(database)
                await bench.start_worker()
                return await with_steadyroll(database, bench.temporal, bench.task_queue)
        except Exception:
            await print_logs(cluster)
            raise
        finally:
            # Pods that are still stopping would take CPU from the next trial.
            await cluster.kubectl("delete", "statefulsets,pods", "--all", "--grace-period=1", "--wait=false")
            await until(lambda: not cluster.recorder.pods)


def _figures(kind, way, trial):
    gap, changes, lost = (1 if issubclass(kind, Etcd) else None, 1, 0) if way == STEADYROLL else (None, None, None)
    yield Figure(f"{way}: longest time without a write", trial.longest_gap, "s", at_most=gap)
    yield Figure(f"{way}: changes of leader", trial.changes_of_leader, "", at_most=changes)
    yield Figure(f"{way}: acknowledged writes", len(trial.acknowledged), "")
    yield Figure(f"{way}: acknowledged writes lost", len(trial.lost), "", at_most=lost)
    yield Figure(f"{way}: total time", trial.ended - trial.began, "s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m bench.databases", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(DATABASES)}; all by default")
    parser.add_argument("--leader", type=int, choices=range(MEMBERS), default=2, help="the first leader's ordinal")
    args = parser.parse_args()
    if unknown := set(args.names) - set(DATABASES):
        parser.error(f"no database {min(unknown)}; there are {', '.join(DATABASES)}")
    launch.main(lambda: main(args.names or list(DATABASES), args.leader))
