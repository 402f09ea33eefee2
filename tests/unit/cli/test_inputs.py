import inspect
import os

import pytest

from steadyroll.cli import commands
from steadyroll.cli.connection import namespace_of
from steadyroll.cli.failure import Failure
from steadyroll.cli.inputs import spec_of
from steadyroll.cli.local import _loopback_port
from steadyroll.cli.options import ConnectionOptions, PolicyFlags
from steadyroll.client import InputError, StatefulSetSpec, WorkerDeploymentSpec

PROD = ConnectionOptions(namespace="prod")


def sent(target="sts/cache", connection=PROD, images=None, **flags):
    return spec_of(target, connection, PolicyFlags(**flags), images).model_dump(mode="json")


def test_every_input_field_has_a_flag():
    fields = {*StatefulSetSpec.model_fields, *WorkerDeploymentSpec.model_fields}
    # By pairs: from the target, from other flags, from a file or the annotation, and from steadyroll itself.
    without_flag = {"name", "group", "gates", "leader", "checks", "hooks", "auto", "undo_only"}
    assert fields - set(inspect.signature(commands.start).parameters) == without_flag
    assert sent(leader_selector="role=primary")["leader"] == {"selector": "role=primary"}


def test_only_what_was_given_is_sent_so_that_annotations_give_the_rest():
    assert sent() == {"namespace": "prod", "name": "cache"}


def test_checkpoints_and_a_gate():
    spec = sent(pause_after=["1,50%", "set"], gate=['up{job="a,b"}'], gate_at_least="0.9", gate_interval="10s")
    assert spec["pauseAfter"] == [1, "50%", "set"]
    assert spec["gates"] == [{"prometheus": 'up{job="a,b"}', "atLeast": 0.9, "interval": "10s"}]


@pytest.mark.parametrize(
    "saved",
    [
        b"name: cache\nnamespace: own\ndelay: 30s\n",
        b'\xef\xbb\xbf---\r\n# why\r\nname: cache\r\nnamespace: own\r\ndelay: "30" # warm-up\r\n',
        '{"name": "cache", "namespace": "own", "delay": 30}'.encode("utf-16"),
        b'{\n\t"name": "cache",\n\t"namespace": "own",\n\t"delay": "30s"\n}\n',
    ],
)
def test_a_file_as_people_save_it(tmp_path, saved):
    (file := tmp_path / "spec").write_bytes(saved)
    assert sent(None, ConnectionOptions(), file=file) == {"namespace": "own", "name": "cache", "delay": "30s"}


def test_flags_win_over_the_file(tmp_path):
    (file := tmp_path / "spec").write_text("{group: g, namespace: own, max_unavailable: 3, images: {a: a1, b: b1}}")
    spec = sent(file=file, max_unavailable="2", images=["b=b2"])
    assert spec == {"namespace": "prod", "name": "cache", "maxUnavailable": 2, "images": {"a": "a1", "b": "b2"}}


@pytest.mark.parametrize(
    ("saved", "saying"),
    [
        ("dealy: 3s", "spec: unknown field 'dealy'; did you mean delay"),
        ("delay: soon", "spec: delay: 'soon' is not a duration"),
        ("- 1", "expected fields"),
        ("", "holds no field"),
        ("a: [", "neither YAML nor JSON"),
        ("apiVersion: apps/v1", "Kubernetes manifest"),
        ("#" * 70_000, "larger than 64 KiB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_names_the_cause(tmp_path, saved, saying):
    (file := tmp_path / "spec").write_text(saved)
    with pytest.raises(InputError, match=saying):
        sent(file=file)


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ({"target": None}, "Name a target"),
        ({"target": "cache"}, "write statefulset/NAME"),
        ({"target": "statefulste/cache"}, "did you mean statefulset"),
        ({"target": "sts/a/b"}, "not an object's name"),
        ({"max_unavailable": "0"}, "^--max-unavailable: '0'"),
        ({"pause_after": ["120%"]}, "^--pause-after: '120%'"),
        ({"maintenance": [""]}, "^--maintenance: ''"),
        ({"images": ["app:v2"]}, "^--image: 'app:v2' is not like main=app:v2"),
        ({"gate": ["up"]}, "needs a bound"),
        ({"gate_at_most": "1"}, "Give --gate QUERY once"),
        ({"enforce": False}, "--enforce does not apply to a StatefulSet"),
        ({"target": "workerdeployment/a", "delay": "1s"}, "--delay does not apply to a WorkerDeployment"),
    ],
)
def test_a_bad_flag_is_named(flags, saying):
    with pytest.raises(InputError, match=saying):
        sent(**flags)


def test_the_namespace_is_that_of_the_context_across_files(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("{current-context: two, contexts: [{name: one, context: {}}]}")
    (tmp_path / "b").write_text("{current-context: one, contexts: [{name: two, context: {namespace: prod}}]}")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("gone", "a", "b")))
    assert [namespace_of(ConnectionOptions()), namespace_of(ConnectionOptions(context="one"))] == ["prod", "default"]
    with pytest.raises(InputError, match="did you mean two"):
        namespace_of(ConnectionOptions(context="twoo"))


@pytest.mark.parametrize("address", ["0.0.0.0:7233", "temporal.invalid:7233", "localhost", "localhost:99999"])
def test_a_local_worker_refuses_any_address_but_loopback(address):
    with pytest.raises(Failure, match="loopback only"):
        _loopback_port(address)
