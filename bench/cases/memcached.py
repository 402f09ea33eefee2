"""The hit ratio of a cache while it is rolled in four ways, at two loads. Writes docs/hit-ratio.svg.

Each of the eight runs has its own OrderedReady set of 6 pods, and they go at once. The kubelet is simulated, and a pod
takes 1 s to turn Ready. Each pod has a real memcached process, which starts empty and ends with it. A client reads
15,000 keys (Zipf, exponent 0.8, seeded) in paced batches, 1,000 or 3,000 a second, and stores what it misses. A key has
one pod, and misses while that is not Ready. Caches start full, and nothing expires.

The settings are the same for both loads, and come from arithmetic on that distribution, not from trial runs:

- The gate wants a hit ratio of 95% over 2 s, from a real Prometheus that scrapes the client's counters. Its interval
  is 3 s, so that the window lies wholly after the replacement.
- That takes about 28,000 reads for each pod: 28 s at the light load, and 9 s at the heavy one. `minReadySeconds` and
  the delay are 20 s, a guess between the two.

The lowest hit ratio is over any 1 s. The time runs from the template's change until the last new pod is Ready. No way
of rolling can miss less than the share of the busiest pod, which is reported too. Kubernetes 1.34 often waits
twice `minReadySeconds`, and its time includes that.
"""

import asyncio
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from bench.cache import KEYS, PODS, SKEW, TICKS_PER_SECOND, Cache
from bench.figure import Figure
from bench.hit_ratio_plot import draw
from bench.rig import rig
from tests.support.prometheus import PrometheusServer
from tests.support.recorder import image_of, state_of
from tests.support.waiting import until

PLOT = Path(__file__).parents[2] / "docs" / "hit-ratio.svg"
WAIT = 20
THRESHOLD = 0.95
# In seconds: the load before and after a rollout, the shortest run, and the longest rollout.
MARGIN, SHORTEST, LIMIT = 5, 90, 400


@dataclass(frozen=True)
class Load:
    name: str
    rate: int


@dataclass(frozen=True)
class Way:
    name: str
    title: str


LOADS = Load("light", 1000), Load("heavy", 3000)
WAYS = NATIVE, MIN_READY, DELAY, GATE = (
    Way("native", "RollingUpdate"),
    Way("min-ready", f"RollingUpdate, minReadySeconds {WAIT}"),
    Way("delay", f"steadyroll, delay {WAIT}s"),
    Way("gate", f"steadyroll, gate at {THRESHOLD:.0%}"),
)


@dataclass(frozen=True)
class Trial:
    way: Way
    load: Load
    seconds: float
    rate: float
    # (seconds since the change, the hit ratio of the second before)
    curve: list[tuple[float, float]]

    @property
    def lowest(self):
        return min(ratio for _, ratio in self.curve)


async def run(sandbox):
    if not shutil.which("memcached"):
        raise SystemExit("This benchmark needs memcached on PATH. On Debian: apt-get install memcached")
    async with PrometheusServer.start() as prometheus, rig(sandbox) as bench:
        await bench.start_worker("--prometheus", prometheus.url)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(_trial(bench, prometheus, way, load)) for load in LOADS for way in WAYS]
    trials = {(trial.way, trial.load): trial for trial in (task.result() for task in tasks)}
    draw(list(trials.values()), PLOT)

    shares = [sum((key + 1) ** -SKEW for key in range(ordinal, KEYS, PODS)) for ordinal in range(PODS)]
    yield Figure("share of reads that go to the busiest pod", 100 * max(shares) / sum(shares), "%")
    for load in LOADS:
        yield Figure(f"{load.name}: lowest achieved rate", min(trials[way, load].rate for way in WAYS), "reads/s")
        for way in WAYS:
            yield Figure(f"{load.name}, {way.title}: lowest hit ratio", 100 * trials[way, load].lowest, "%")
            yield Figure(f"{load.name}, {way.title}: total time", trials[way, load].seconds, "s")
        ratio = (1 - trials[GATE, load].lowest) / (1 - trials[NATIVE, load].lowest)
        yield Figure(f"{load.name}: the gate's worst miss ratio over RollingUpdate's", ratio, "x", at_most=0.5)


async def _trial(bench, prometheus, way, load):
    cluster, name = bench.cluster, f"{way.name}-{load.name}"
    hits, reads = f'hits_total{{cache="{name}"}}', f'reads_total{{cache="{name}"}}'
    samples = prometheus.samples

    def count(batch):
        samples.update({hits: samples.get(hits, 0) + batch.hits, reads: samples.get(reads, 0) + batch.reads})

    def replaced():
        pods = [cluster.recorder.pods.get(f"{name}-{ordinal}") for ordinal in range(PODS)]
        return all(pod and state_of(pod) == "ready" and image_of(pod) == "app:v2" for pod in pods)

    strategy = "OnDelete" if way in (DELAY, GATE) else "RollingUpdate"
    await cluster.make_set(name, PODS, strategy=strategy, policy="OrderedReady", boot=1)
    if way is MIN_READY:
        # Set only now, or the first start would take as long as the rollout.
        await cluster.patch("statefulsets", name, {"spec": {"minReadySeconds": WAIT}})
        await cluster.wait_ready(name)
    await cluster.recorder.sync()

    with Cache(cluster, name) as cache:
        await cache.fill()
        async with asyncio.TaskGroup() as group:
            client = group.create_task(cache.serve(load.rate, count))
            await asyncio.sleep(MARGIN)
            began = time.monotonic()
            await cluster.set_image(name, "app:v2")
            if way is DELAY:
                await bench.roll(name=name, delay=WAIT)
            if way is GATE:
                query = f"rate({hits}[2s]) / rate({reads}[2s])"
                await bench.roll(name=name, gates=[{"prometheus": query, "atLeast": THRESHOLD, "interval": "3s"}])
            await until(replaced, LIMIT, interval=0.1)
            seconds = time.monotonic() - began
            await asyncio.sleep(max(MARGIN, SHORTEST - seconds))
            client.cancel()

    batches = cache.batches
    windows = (batches[first : first + TICKS_PER_SECOND] for first in range(len(batches) - TICKS_PER_SECOND + 1))
    curve = [(each[-1].at - began, sum(b.hits for b in each) / sum(b.reads for b in each)) for each in windows]
    return Trial(way, load, seconds, sum(each.reads for each in batches[1:]) / (batches[-1].at - batches[0].at), curve)
