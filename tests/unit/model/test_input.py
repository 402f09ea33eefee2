from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyroll.model.base import InputError
from steadyroll.model.durations import format_duration, parse_duration
from steadyroll.model.signals import Maintenance
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.target import Target

quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("30s", 30), ("1m30s", 90), ("1.5h", 5400), ("250ms", 0.25), ("PT1M", 60), (30, 30), ("30", 30), (" .5s ", 0.5)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["", "soon", "-1s", -1, "1d", "30 s", True, float("nan"), 10**400, "P9999Y", [1], "P"])
def test_not_durations(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


@quick
@given(st.timedeltas(min_value=timedelta(0), max_value=timedelta(days=365)))
def test_a_duration_survives_being_written(duration):
    assert parse_duration(format_duration(duration)) == duration


BAD = [
    ({"dealy": 1}, "unknown field 'dealy'; did you mean delay"),
    ({"max_unavailible": 1}, "did you mean maxUnavailable"),
    ({"max_unavailable": 1, "maxUnavailable": 2}, "same field"),
    ({"name": None}, "either name"),
    ({"group": "g"}, "either name"),
    ({"name": "../secrets"}, "name: "),
    ({"namespace": "a/b"}, "namespace: "),
    ({"maxUnavailable": 0}, "maxUnavailable: "),
    ({"maxUnavailable": "101%"}, "maxUnavailable: "),
    ({"maxUnavailable": True}, "maxUnavailable: "),
    ({"restart": "no"}, "restart: "),
    ({"readyTimeout": 0}, "longer than 0s"),
    ({"maintenance": [-1]}, "maintenance: "),
    ({"maintenance": list(range(10_001))}, "more than 10000"),
    ({"name": None, "group": "g", "maintenance": [1]}, "give the pod's name"),
    ({"images": {"main": "app :v2"}}, "images.main: "),
    ({"undo": True, "images": {"main": "x"}}, "exclude each other"),
    ({"pauseAfter": 1}, "pauseAfter: 1 is not a list"),
    ({"images": ["main"]}, r"images: \['main'\] is not a mapping"),
    ({"gates": [{"atLeast": 1}]}, "gates.0.prometheus: it is missing"),
    ({"gates": [{"prometheus": " ", "atLeast": 1}]}, "prometheus: it is blank"),
    ({"gates": [{"prometheus": "up", "atLeast": "90%"}]}, "atLeast: '90%' is not a number"),
    ({"gates": [{"prometheus": "up", "atLeast": 1, "interval": "5ms"}]}, "interval: must be at least 1s"),
    ({"pauseAfter": [0]}, "pauseAfter.0: "),
    ({"pauseAfter": ["120%"]}, "pauseAfter.0: "),
    ({"gates": [{"prometheus": "up"}]}, "needs a bound"),
    ({"gates": [{"prometheus": "up", "atLeast": 2, "atMost": 1}]}, "never pass"),
    ({"gates": [{"prometheus": "up", "atLeast": 1, "url": "x"}]}, "unknown field 'url'"),
]


@pytest.mark.parametrize(("fields", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_input_names_the_field(fields, message):
    with pytest.raises(InputError, match=message):
        StatefulSetSpec.parse({"name": "cache", **fields})


def test_snake_case_and_null_are_accepted_and_only_what_was_given_is_kept():
    spec = StatefulSetSpec.parse({"name": "cache", "max_unavailable": "2", "order": None, "delay": 90})
    assert spec.model_dump(mode="json") == {"name": "cache", "maxUnavailable": 2, "delay": "1m30s"}


@pytest.mark.parametrize(
    ("payload", "pods"), [(3, (3,)), ("3", (3,)), ([3, 5], (3, 5)), ("cache-3", ("cache-3",)), ({"pods": 3}, (3,))]
)
def test_maintenance_payloads(payload, pods):
    assert Maintenance.of(payload).pods == pods


@pytest.mark.parametrize("payload", [None, [], "cache", 1.5, True, "1,3", {"pod": 3}, {"pods": [3], "duration": "x"}])
def test_bad_maintenance_payloads(payload):
    with pytest.raises(InputError):
        Maintenance.of(payload)


def test_groups_that_differ_only_in_case_have_their_own_leases():
    names = {Target(namespace="n", kind="group", name=name).lease_name for name in ("zones", "Zones", "zo_nes")}
    assert len(names) == 3
    assert all(name.replace("-", "").isalnum() and name.islower() for name in names)
