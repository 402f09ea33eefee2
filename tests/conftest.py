"""The end-to-end fixtures: a quick reference.

A run has one sandbox, started when a test first needs it. To keep one between runs, start
`python -m tests.support.serve [LINK]` and export the STEADYROLL_TEST_SANDBOX that it prints. Others use it too, so
stay inside your namespace and task queue, and put `cluster.namespace` in workflow IDs.

    async def test_pods_go_one_at_a_time(cluster, temporal, worker):
        await cluster.make_set("cache", 3)
        await cluster.set_image("cache", "app:v2")
        spec = {"namespace": cluster.namespace, "name": "cache", "delay": "1s"}
        await temporal.execute_workflow("StatefulSetRollout", spec, id=cluster.namespace, task_queue=worker.task_queue)
        audit = await cluster.audit()
        assert audit.removed == ["cache-2", "cache-1", "cache-0"]
        audit.assert_max_unavailable(1, delay=1)

cluster: a fresh namespace, with .namespace .kubeconfig .env .folder .api .recorder. Methods are async, but for path().
    make_set(name="cache", replicas=3, wait=True, strategy="OnDelete", policy="Parallel", labels, annotations,
             pod_labels, image="app:v1", boot, stop, min_ready_seconds, claims=["data"], retention, partition,
             max_unavailable, start, zones="a,b,c")   the container is `main`; pods are labelled app=NAME
    set_image(name, image)                  tags :crash, :hang (never Ready) and :missing (ImagePullBackOff) misbehave
    scale(name, n)   annotate(name, {...}, plural="statefulsets")   label(the same)
    wait_ready(name, image=None)   wait_pod(pod, "ready"|"unready"|"terminating", image=None)   pods(name)  images(name)
    break_pod(pod, "unready"|"crash")   heal_pod(pod)         this pod only
    drain(pod)   undrain(pod)                                 this name, across recreation
    set_image(name, image, hold_boot=True)   let_boot(pod)   hold_stop(pod)   let_stop(pod)
    strategy(name)   managers(name)   claims()   template_image(name)   observed(plural, name)
    make_pdb(name, selector=None, **spec)   make_account(rules) -> kubeconfig   kubeconfig_for(account)
    get(plural, name) -> object or None   list(plural)   patch(plural, name, merge)   delete(plural, name)
    path(plural, name=None)   apply(dict or YAML, ...)
    kubectl(*args)   helm(*args)   temporal(*args)   run(*command)     with check=, stdin=, env= -> CompletedProcess
    mark() -> a time that splits the record          audit() -> Audit of all pod events until now

Audit (tests.support.audit), pure over PodEvent(owner, pod, uid, state, at)
    narrow   only(*sets)   without(*pods), such as those in maintenance or scaled away   since(mark)
             by_zone(cluster.nodes()), after which each zone is judged as a set
    ask      removed   removals   peak_unavailable(set)   least_ready()   ready_gaps()   removal_gaps()
    check    assert_no_pod_removed_twice()   assert_max_unavailable(n, delay=0)   assert_one_set_at_a_time()
             assert_delay(s)   assert_spacing(s)   assert_nothing_removed(start_mark, end_mark)
             assert_never_removed(*pods)

temporal      a plain SDK client. Workflows that it starts, or that are open on the test's queues, are terminated after.
worker        a running worker that later tests reuse, on worker.task_queue. Do not kill it; read worker.log.
task_queue    a name of the test's own.
start_worker  `await start_worker(*args, kubeconfig=None, env=None, wait=True)`: a worker on `task_queue`, with
              kill() freeze() thaw(), async terminate() -> exit code, async restart(), .log .task_queue .process
proxy         a FaultProxy: give `proxy.kubeconfig` to start_worker. With fewer permissions: FaultProxy(kubeconfig).
    drop_reply(method, path, times=1)   hold(method, path, times=1)   refuse()
    answer(method, path, status, message, html=False, times=inf)
    swallow_events(path)   cut_watches(path)   expire_watches(path, times=1)   .requests   .writes
    Method and path are regular expressions; a watch's method is WATCH. A rule has `await hit()`, `lift()` and `.hits`.
sandbox       the shared Sandbox: .api .kubeconfig .env .child_env .temporal_address, `await sandbox.program("helm")`.
              To restart a server, run your own: `async with Sandbox.start() as box, Cluster.create(box) as cluster`.

roll, roll_own   in tests/integration: start a rollout, and return a `Run` (tests.support.rollouts).
@pytest.mark.short_history   all of the above use a second Temporal server, which suggests continue-as-new at 20 events.
until(condition, timeout=60, show=None), from tests.support.waiting, polls a plain or async function until it is true.
A failed test prints its pod events and its workers' logs.
"""

import os
import secrets
from contextlib import ExitStack
from pathlib import Path

import pytest
from temporalio.client import Client

from steadyroll.sandbox import Sandbox
from steadyroll.sandbox.process import temporary_folder
from steadyroll.sandbox.temporal import TemporalServer
from tests.support.cluster import Cluster
from tests.support.proxy import FaultProxy
from tests.support.shared import ATTACH, offer_sandbox, request_sandbox
from tests.support.worker import WorkerProcess
from tests.support.workflows import Started, terminate_open

DESK = pytest.StashKey[Path]()


def pytest_configure(config):
    config.addinivalue_line("markers", "short_history: use a Temporal server that suggests continue-as-new early")
    if hasattr(config, "workerinput"):
        config.stash[DESK] = Path(config.workerinput["desk"])
    else:
        stack = ExitStack()
        config.stash[DESK] = stack.enter_context(offer_sandbox())
        config.add_cleanup(stack.close)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["desk"] = str(node.config.stash[DESK])


@pytest.fixture(scope="session")
def sandbox_folder(pytestconfig):
    return Path(os.environ[ATTACH]) if os.environ.get(ATTACH) else request_sandbox(pytestconfig.stash[DESK])


@pytest.fixture
async def sandbox(sandbox_folder):
    async with Sandbox.attach(sandbox_folder) as box:
        yield box


@pytest.fixture
async def temporal_address(request, sandbox):
    if not request.node.get_closest_marker("short_history"):
        yield sandbox.temporal_address
        return
    # The dev server cannot limit a setting to one namespace.
    async with TemporalServer.start(dynamic_config={"limit.historyCount.suggestContinueAsNew": 20}) as server:
        yield server.address


@pytest.fixture
async def cluster(sandbox, temporal_address):
    async with Cluster.create(sandbox) as cluster:
        cluster.env["TEMPORAL_ADDRESS"] = temporal_address
        yield cluster
        events = cluster.recorder.events
        for event in events[-200:]:
            print(f"{event.at - events[0].at:8.3f} s  {event.pod}  {event.uid[:8]}  {event.state}")


@pytest.fixture
def task_queue():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
async def temporal(temporal_address, task_queue):
    started = Started()
    client = await Client.connect(temporal_address, interceptors=[started])
    yield client
    await terminate_open(client, task_queue, started.ids)


@pytest.fixture(scope="session")
def shared_workers():
    """This process's workers by Temporal address, and a folder for their logs."""
    workers = {}
    with temporary_folder() as folder:
        yield workers, folder
        for worker in workers.values():
            worker.kill()


@pytest.fixture
async def worker(shared_workers, sandbox, cluster, temporal, temporal_address):
    """It depends on `cluster` so that the workflows end before their namespace does."""
    workers, folder = shared_workers
    worker = workers.get(temporal_address)
    if worker is None or worker.process.exit_code is not None:
        queue = f"shared-{secrets.token_hex(4)}"
        env = sandbox.child_env | {"TEMPORAL_ADDRESS": temporal_address}
        worker = workers[temporal_address] = WorkerProcess(queue, env=env, log=folder / f"{queue}.log")
        await worker.start()
    before = len(worker.log)
    yield worker
    print(f"Worker log:\n{worker.log[before:]}")
    await terminate_open(temporal, worker.task_queue)
    if temporal_address != sandbox.temporal_address:
        workers.pop(temporal_address).kill()


@pytest.fixture
async def start_worker(cluster, temporal, task_queue):
    """It depends on `temporal` for that fixture's clean-up of the queue."""
    workers = []

    async def start(*args, kubeconfig=None, env=None, wait=True, **where):
        env = cluster.env | {"KUBECONFIG": str(kubeconfig or cluster.kubeconfig)} | (env or {})
        worker = WorkerProcess(task_queue, *args, env=env, log=cluster.folder / f"worker-{len(workers)}.log", **where)
        workers.append(worker)
        await worker.start(wait=wait)
        return worker

    yield start
    for number, worker in enumerate(workers):
        worker.kill()
        print(f"Log of worker {number}:\n{worker.log}")


@pytest.fixture
async def proxy(cluster):
    async with FaultProxy(cluster.kubeconfig) as proxy:
        yield proxy
