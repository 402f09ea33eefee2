"""A template is parsed once, and still means what it would mean if each target had it written out."""

import random

import pytest

from steadyroll.model import names
from steadyroll.model.base import InputError
from steadyroll.model.spec import StatefulSetSpec
from steadyroll.model.wave_spec import MAX_TARGETS, WaveSpec
from steadyroll.waves.state import State
from tests.unit.model.fuzz import grammar


def waves(template, *targets):
    queued = [{"taskQueue": f"q{number}", **own} for number, own in enumerate(targets)]
    return WaveSpec.parse({"name": "x", "template": template, "waves": [{"targets": queued}]})


def test_the_work_does_not_grow_with_targets_times_pods(monkeypatch):
    """Temporal fails a workflow task that computes for 2 s, and would then retry it for ever."""
    parsed = []
    monkeypatch.setattr(names, "parse_pod_reference", lambda pod: parsed.append(pod) or pod)

    def pods_parsed(targets):
        parsed.clear()
        spec = waves({"name": "cache", "maintenance": list(range(900))}, *[{}] * targets)
        assert len(State.first(spec).rows) == targets
        assert spec.rollout(0, targets - 1)[1].maintenance == tuple(range(900))
        return len(parsed)

    assert pods_parsed(MAX_TARGETS) == pods_parsed(1) >= 900


def test_a_target_is_its_own_fields_over_the_template():
    dice, refused = random.Random(0), 0
    for _ in range(300):
        template = grammar.fields(**grammar.SPEC | {"stealLease": False})(dice)
        own = grammar.spec(dice) | {"stealLease": False}
        try:
            StatefulSetSpec.parse({"name": "any", **template})
            expected = StatefulSetSpec.parse({"waitForMaintenance": False, **template, **own})
        except InputError:
            refused += 1
            with pytest.raises(InputError):
                waves(template, own)
        else:
            assert waves(template, own).rollout(0, 0)[1].model_dump_json() == expected.model_dump_json()
    assert 30 < refused < 270
