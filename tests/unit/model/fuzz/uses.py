"""What the product does with each kind of input: parse it, store it, read it again, and plan with it.

`refusing` marks the places where the product expects an error. One from anywhere else is a failure.
"""

import json
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import NamedTemporaryFile

from pydantic_core import to_json
from temporalio.api.common.v1 import Payload

from steadyroll.cli.inputs import spec_or_waves_of
from steadyroll.cli.options import ConnectionOptions, PolicyFlags
from steadyroll.core import windows
from steadyroll.core.lease import Lease
from steadyroll.core.steps import Done, Pause, Sleep
from steadyroll.model import keys
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.base import InputError
from steadyroll.model.durations import LONGEST, format_duration, parse_duration
from steadyroll.model.names import parse_pod_reference, pod_names, split_pod_name
from steadyroll.model.selectors import matches, parse_selector
from steadyroll.model.signals import Maintenance, Note
from steadyroll.model.spec import Configure, Policy, StatefulSetSpec
from steadyroll.model.wave_spec import WaveResume, WaveSpec
from steadyroll.model.windows import parse_window
from steadyroll.model.worker_deployment_spec import (
    Restart,
    WorkerDeploymentConfigure,
    WorkerDeploymentPolicy,
    WorkerDeploymentSpec,
)
from steadyroll.statefulset import lookups
from steadyroll.statefulset.steps import Remove
from steadyroll.waves.state import State as WaveState
from steadyroll.worker_deployment.state import VersionsState
from steadyroll.workflows.payloads import DATA_CONVERTER, the_payload
from tests.unit.statefulset.database import FAILED, PASSED, Database
from tests.unit.statefulset.world import olds, statefulset
from tests.unit.waves.parent import Parent
from tests.unit.worker_deployment.builders import Scene, resource

# Just before clocks change in Europe, in Chile and on Lord Howe Island.
NOWS = [datetime(2030, *day, 23, 59, 59, tzinfo=UTC) for day in ((3, 30), (10, 26), (9, 7), (4, 6))]


class Refusal(Exception):
    """The product turned the input down, with this message."""


@contextmanager
def refusing(kind=InputError):
    try:
        yield
    except kind as error:
        raise Refusal(str(error)) from None


def duration(value):
    with refusing(ValueError):
        parsed = parse_duration(value)
    assert timedelta(0) <= parsed <= LONGEST
    assert parse_duration(format_duration(parsed)) == parsed


def pod(value):
    with refusing(ValueError):
        parsed = parse_pod_reference(value)
    assert parse_pod_reference(json.loads(json.dumps(parsed))) == parsed
    [name] = pod_names([parsed], "cache")
    assert name.isascii()
    assert "{}-{}".format(*split_pod_name(name)) == name


def window(value):
    with refusing():
        given = _stored(Configure.parse({"windows": value})).windows
    if problem := windows.unknown_zone(given):
        raise Refusal(problem)
    assert [str(parse_window(text)) for text in given] == list(given)
    for now in NOWS if given else ():
        opens = windows.next_open(given, now)
        assert now <= opens == windows.next_open(given, opens)
        assert windows.opening(given, opens)


def selector(value):
    with refusing():
        leader = _stored(Policy.parse({"leader": {"selector": value}})).leader
    for key, operator, values in parse_selector(leader.selector):
        assert matches([(key, operator, values)], {key: (*values, "")[0]}) == (operator in ("In", "Exists"))


def annotation(text):
    """A bad one is planned with too, since that is where its error is reported."""
    _roll(_Cluster({keys.SPEC: text}))
    with refusing():
        policy = parse_annotation(Policy, text)
    _stored(policy)


def small_annotations(annotations):
    _roll(_Cluster(annotations))


def versions_annotation(text):
    _limit(Scene(resources=(replace(resource(), annotations={keys.SPEC: text}),)))
    with refusing():
        policy = parse_annotation(WorkerDeploymentPolicy, text)
    _stored(policy)


def file(content):
    """As `steadyroll start -f` reads it."""
    with NamedTemporaryFile() as saved:
        Path(saved.name).write_bytes(content)
        with refusing():
            spec = spec_or_waves_of(None, ConnectionOptions(namespace="prod"), PolicyFlags(file=Path(saved.name)))
    _START[type(spec)](_stored(spec))


def receiving(use):
    """Bytes are what a workflow gets from any client. Other values are given to the Python client."""

    def receive(given):
        if isinstance(given, bytes):
            payload = Payload(metadata={"encoding": b"json/plain"}, data=given)
            with refusing():
                given = the_payload(DATA_CONVERTER.payload_converter.from_payloads([payload]))
        use(given)

    return receive


def input_of(model):
    def start(payload):
        with refusing():
            spec = model.parse(payload)
        _START[model](_stored(spec))

    return start


def maintenance(payload):
    with refusing():
        asked = Maintenance.of(payload)
    asked, cluster = _stored(asked), _Cluster()
    until = asked.duration and cluster.now + asked.duration
    cluster.mark(*pod_names(asked.pods, "cache"), reason=asked.reason, until=until)
    _roll(cluster)


def configure(payload):
    with refusing():
        asked = Configure.parse(payload)
    cluster = _Cluster()
    cluster.state = _configured(cluster.state, asked)
    _roll(cluster)


def versions_configure(payload):
    scene = Scene()
    with refusing():
        scene.state = _configured(scene.state, WorkerDeploymentConfigure.parse(payload))
        scene.state.spec.check_room()
    _limit(scene)


def versions_restart(payload):
    scene = Scene()
    with refusing():
        scene.restart(Restart.of(payload))
    _limit(scene)


def note(payload):
    with refusing():
        asked = Note.of(payload)
    _stored(asked)


def wave_resume(payload):
    parent = Parent("eu", {"targets": "us", "approve": True})
    with refusing():
        parent.resume(_stored(WaveResume.of(payload)).wave)
    parent.does()


def _stored(model):
    """What another process reads. It must be the same."""
    again = type(model).parse(json.loads(to_json(model)))
    assert to_json(again) == to_json(model)
    # A wave's targets are kept as they were written.
    assert again.rollouts() == model.rollouts() if isinstance(model, WaveSpec) else again == model
    return again


def _configured(state, asked):
    changes = {name: value for name, value in _stored(asked).given().items() if name != "reason"}
    return state.but(spec=state.spec.but(**changes))


class _Cluster(Database):
    """Three outdated pods, of which the first leads. Every check and gate passes."""

    def __init__(self, annotations=None):
        super().__init__([statefulset(*olds(3), annotations=annotations or {}, labels={keys.GROUP: "Zones"})])
        self.lookup_results[lookups.Query] = lookups.Reading("ok", (("{}", 1.0),))

    def _answer(self, lookup):
        if isinstance(lookup, lookups.Ask):
            return FAILED if lookup.purpose == "leader" and lookup.pod != "cache-0" else PASSED
        return super()._answer(lookup)


def _roll(cluster):
    """Through the first pod's turn, and into the wait after it."""
    for _ in range(4):
        match step := cluster.decide():
            case Done() | Pause():
                break
            case Remove():
                cluster._remove(step)
                cluster._controller(())
            case _ if cluster.state.calls:
                cluster.answers()
            case Sleep():
                cluster.now = step.until
            case _:
                break
    stored = cluster.state.model_dump_json()
    assert type(cluster.state).model_validate_json(stored).model_dump_json() == stored
    assert to_json(cluster.progress)


def _limit(scene):
    assert to_json(scene.plan())


def _start_rollout(spec):
    cluster = _Cluster()
    cluster.state = cluster.state.first(spec, cluster.now)
    _roll(cluster)


def _start_limits(spec):
    scene = Scene()
    scene.state, scene.lease = VersionsState.first(spec, scene.now), Lease(spec.target.lease_name)
    _limit(scene)


def _start_waves(spec):
    """Through the first wave, and into its soak."""
    parent = Parent("any")
    parent.state = WaveState.first(spec)
    parent.does()
    for queue, _ in spec.rollouts()[0]:
        parent.ends(queue)
    parent.does()
    assert to_json(parent.progress)


_START = {StatefulSetSpec: _start_rollout, WorkerDeploymentSpec: _start_limits, WaveSpec: _start_waves}
