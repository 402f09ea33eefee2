"""A value in another form works as its plain form, and is sent as that."""

from contextlib import suppress

import pytest

from steadyroll.model.base import InputError
from steadyroll.model.forms import other_forms_if
from steadyroll.model.signals import Maintenance
from steadyroll.model.spec import Policy, StatefulSetSpec, Tuning
from steadyroll.model.worker_deployment_spec import Restart, WorkerDeploymentSpec, WorkerDeploymentTuning

FORMS = [
    (Policy, {"onStall": "Rollback"}, '{"onStall":"rollback"}'),
    (Tuning, {"removal": "Evict"}, '{"removal":"evict"}'),
    (Tuning, {"maxUnavailable": 2.0}, '{"maxUnavailable":2}'),
    (Tuning, {"maxUnavailable": "2.0"}, '{"maxUnavailable":2}'),
    (Tuning, {"maxUnavailable": "25.0 %"}, '{"maxUnavailable":"25%"}'),
    (Policy, {"order": " ASCENDING\n"}, '{"order":"ascending"}'),
    (Policy, {"pauseAfter": [1.0, " Set"]}, '{"pauseAfter":[1,"set"]}'),
    (Policy, {"paused": "False"}, '{"paused":false}'),
    (Maintenance, {"pods": [3.0, "4.0 "]}, '{"pods":[3,4]}'),
    (StatefulSetSpec, {"name": "a ", "images": {" main": "app "}}, '{"name":"a","images":{"main":"app"}}'),
    (WorkerDeploymentSpec, {"namespace": " n", "name": "a", "uid": "u\n"}, '{"namespace":"n","name":"a","uid":"u"}'),
    (WorkerDeploymentTuning, {"roles": {"Current": {"maxSurge": 0.0}}}, '{"roles":{"current":{"maxSurge":0}}}'),
    (Restart, {"roles": ["Target"], "buildIds": ["V1 "]}, '{"roles":["target"],"buildIds":["V1"]}'),
]


@pytest.mark.parametrize(("model", "written", "sent"), FORMS, ids=[sent for _, _, sent in FORMS])
def test_the_plain_form_is_sent(model, written, sent):
    assert model.parse(written).model_dump_json() == sent


@pytest.mark.parametrize(
    ("model", "written", "cause"),
    [
        (Tuning, {"maxUnavailable": 2.5}, "2.5 is not a count"),
        (Tuning, {"maxUnavailable": "2.5%"}, "whole percent"),
        (Tuning, {"maxUnavailable": 0.0}, "from 1 up"),
        (Tuning, {"maxUnavailable": float("inf")}, "not a count"),
        (Policy, {"maintenance": "1.3"}, "not an ordinal"),
        (Policy, {"maintenance": "1 3"}, "not an ordinal"),
        (Policy, {"onStall": "Roll back"}, "did you mean rollback"),
        (Policy, {"paused": 1}, "neither true nor false"),
        (WorkerDeploymentTuning, {"roles": {"current": {}, "Current": {}}}, "'current' is given twice"),
        (StatefulSetSpec, {"name": "a", "images": {"main": "x", "main ": "y"}}, "'main' is given twice"),
    ],
)
def test_what_has_no_plain_form_is_refused(model, written, cause):
    with pytest.raises(InputError, match=cause):
        model.parse(written)


@pytest.mark.parametrize(("model", "written", "sent"), FORMS, ids=[sent for _, _, sent in FORMS])
def test_a_replay_can_do_without_other_forms_and_plain_ones_never_ask(model, written, sent):
    with other_forms_if(lambda: False), suppress(InputError):
        assert model.parse(written).model_dump_json() != sent
    with other_forms_if(lambda: pytest.fail("asked")):
        model.model_validate_json(sent)
