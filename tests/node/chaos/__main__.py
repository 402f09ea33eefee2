"""`make chaos-etcd` rolls examples/etcd.yaml again and again under a writing client, with faults in every rollout.

It needs root, and starts a real node unless it runs on one. Of two workers, the one that runs the rollout's activity is
killed, frozen briefly, and frozen until Temporal has given up on it. `etcdctl move-leader` moves the leader, also onto
the pod that is next. Rollouts have the seeds N, N + 1 and so on. A seed fixes the faults and their moments, but not the
servers' timing.

The pods have no readiness probe, and etcd starts 6 s after its container. So they are Ready before they serve, and only
the recipe's check protects the quorum. `--without-checks` takes that away, and the run must then fail.

A rollout fails if the pod events show two pods down, if two members are out of service at once, or if any member lacks
a write that was ever acknowledged. Each member is sent a read through Raft every 0.1 s. It is out of service for a
stretch of failed reads in which it once does not listen; so an election is no outage.
"""

import argparse
import os
import secrets
import sys
from collections import Counter

import yaml

from bench.rig import rig
from steadyroll.model import keys
from tests.node.chaos import judge
from tests.node.chaos.play import Play
from tests.node.chaos.schedule import FAULTS, faults_of
from tests.node.chaos.service import sampling
from tests.node.databases.database import MEMBERS, attempt
from tests.node.databases.etcd import Etcd, EtcdReadyEarly
from tests.node.databases.trial import measure, running
from tests.node.harness import launch
from tests.node.harness.node import ATTACH, Node
from tests.node.logs import print_logs
from tests.support.shared import attach_or_start_sandbox
from tests.support.waiting import until

WORKERS = 2
# In a run of this many rollouts, every kind of fault must hit.
ENOUGH = 3


async def main(options):
    kind = Etcd if options.as_written else EtcdReadyEarly
    if ATTACH not in os.environ:
        await kind.download()
        return await launch.run(sys.executable, "-m", __package__, *sys.argv[1:], f"--seed={options.seed}")
    seeds = range(options.seed, options.seed + options.rollouts)
    print(f"Seeds {seeds[0]} to {seeds[-1]}")
    async with attach_or_start_sandbox() as sandbox, rig(sandbox) as bench:
        try:
            async with running(kind, bench.cluster, Node.attach(), options.seed % MEMBERS) as etcd:
                if options.without_checks:
                    await _take_checks_away(etcd)
                for _ in range(WORKERS):
                    await bench.start_worker()
                return await _roll_all(bench, etcd, seeds)
        except Exception:
            await print_logs(bench.cluster)
            for worker in bench.workers:
                print("Log of a worker:", *worker.log.splitlines()[-40:], sep="\n")
            raise


async def _take_checks_away(etcd):
    found = await etcd.cluster.api.get(etcd.cluster.path("statefulsets", etcd.name))
    spec = yaml.safe_load(found["metadata"]["annotations"][keys.SPEC])
    del spec["checks"]
    await etcd.cluster.patch("statefulsets", etcd.name, {"metadata": {"annotations": {keys.SPEC: yaml.dump(spec)}}})


async def _roll_all(bench, etcd, seeds):
    acknowledged, hits, gaps, failed = set(), Counter(), [], []
    for seed in seeds:
        async with sampling(etcd) as service:
            play = Play(bench, etcd, service, faults_of(seed))
            trial = await measure(etcd, play.roll)
        acknowledged |= trial.acknowledged.keys()
        stored = {member: await until(lambda at=member: attempt(etcd.read(at), 30)) for member in etcd.members}
        audit, outages = (await bench.cluster.audit()).since(trial.began), service.outages()
        problems = judge.problems(audit, outages, acknowledged, stored)
        _print_rollout(seed, trial, play, outages, problems)
        hits.update(kind for _, kind, _ in play.hits)
        gaps.append(trial.longest_gap)
        failed += [seed] * bool(problems)

    print("\nFaults that hit", *(f"{hits[kind]:6}  {kind}" for kind in FAULTS), sep="\n")
    print(
        f"\n{len(seeds)} rollouts, {len(acknowledged)} acknowledged writes, and at most {max(gaps):.1f} s without one."
    )
    missed = [kind for kind in FAULTS if not hits[kind]] if len(seeds) >= ENOUGH else []
    if failed or missed:
        print(f"Failed: {failed}" if failed else f"No rollout felt these faults: {missed}")
        return 1
    print("Every member has every write, and no two members were out of service at once.")
    return 0


def _print_rollout(seed, trial, play, outages, problems):
    print(f"\n{seed} {'FAILED' if problems else 'ok'}, in {trial.ended - trial.began:.0f} s")
    lines = [(at, f"{kind}, {what}") for at, kind, what in play.hits]
    lines += [(each.start, f"{each.member} is out of service for {each.end - each.start:.1f} s") for each in outages]
    for at, line in sorted(lines):
        print(f"{at - trial.began:7.1f} s  {line}")
    print(f"  {len(trial.acknowledged)} writes, and at most {trial.longest_gap:.1f} s without one.")
    if problems:
        print(*problems, "Its faults were:", *play.faults, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m tests.node.chaos", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rollouts", type=int, default=20, metavar="N", help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), metavar="N", help="default: random")
    parser.add_argument(
        "--as-written", action="store_true", help="keep the recipe's readiness probe, and start at once"
    )
    parser.add_argument("--without-checks", action="store_true", help="take the check away, to see the run fail")
    arguments = parser.parse_args()
    if arguments.rollouts < 1:
        parser.error("--rollouts: give 1 or more")
    sys.stdout.reconfigure(line_buffering=True)
    launch.main(lambda: main(arguments))
