import re

import pytest

from steadyroll.model.base import InputError
from steadyroll.model.wave_spec import WaveResume, WaveSpec

A, B = {"taskQueue": "a"}, {"taskQueue": "b"}


def spec(*waves, template=None, **fields):
    waves = [each if isinstance(each, dict) else {"targets": each} for each in waves]
    return {"name": "x", "template": {"name": "cache"} if template is None else template, "waves": waves, **fields}


def inputs(raw):
    return [(queue, each.model_dump(mode="json")) for wave in WaveSpec.parse(raw).rollouts() for queue, each in wave]


def test_a_targets_field_replaces_the_templates_whole_in_either_spelling():
    template = {"name": "cache", "images": {"a": "1", "b": "1"}, "max_unavailable": 2, "order": "ascending"}
    own = {"task_queue": " b ", "group": "zones", "images": {"a": "2"}, "maxUnavailable": 3, "order": None}
    shared = {"order": "ascending", "waitForMaintenance": False}
    assert inputs(spec([A, own], template=template)) == [
        ("a", {"name": "cache", "images": {"a": "1", "b": "1"}, "maxUnavailable": 2, **shared}),
        ("b", {"group": "zones", "images": {"a": "2"}, "maxUnavailable": 3, **shared}),
    ]


def test_the_most_targets_are_taken():
    assert len(inputs(spec([{"taskQueue": f"q{n}"} for n in range(1000)]))) == 1000


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (None, "expected a JSON object"),
        (spec(), "waves: there is none"),
        (spec([A], []), "wave 2: it has no target"),
        (spec([A], {"soak": "1h"}), "wave 2: it has no target"),
        (spec([A], [B, A]), "wave 2, target 2: statefulset/cache on task queue 'a' is given in wave 1, target 1 too"),
        (spec([A], onFailuer="stop"), "unknown field 'onFailuer'; did you mean onFailure?"),
        (spec([A], {"targets": [B], "aprove": True}), "wave 2: unknown field 'aprove'; did you mean approve?"),
        (spec([A], {"targets": [B], "soak": "soon"}), "wave 2: soak: "),
        (spec([A, {"taskQeue": "b"}]), "wave 1, target 2: unknown field 'taskQeue'; did you mean taskQueue?"),
        (spec([{"delay": "1s"}]), "wave 1, target 1: give taskQueue"),
        (spec([{"taskQueue": " "}]), "wave 1, target 1: taskQueue: ' ' is not a task queue"),
        (spec([{"taskQueue": "a\nb"}]), "is not a task queue"),
        (spec(["a"]), "wave 1, target 1: expected fields such as {taskQueue: staging}, not 'a'"),
        (spec([A | {"delay": "soon"}]), "wave 1, target 1: delay: "),
        (spec([A | {"only": None}]), "wave 1, target 1: only: it is empty"),
        (spec([A | {"stealLease": True}]), "waves displace no rollout"),
        (spec([A | {"delay": "1s"}], template={"name": "cache", "delay": "soon"}), "template: delay: "),
        (spec([A], template={"name": "cache", "dely": "1s"}), "template: unknown field 'dely'; did you mean delay?"),
        (spec([A], template={}), "wave 1, target 1: give either name"),
        (spec([A | {"images": {"a": "1"}}, B], onFailure="rollback"), "target 2: onFailure: rollback needs images"),
        (spec([A] * 1001), "waves: they have 1001 targets, and a rollout takes at most 1000"),
        (spec([A] * 999, template={"name": "a", "last": [*range(2000)]}), "template: 999 copies"),
    ],
)
def test_bad_input_names_its_place(raw, message):
    with pytest.raises(InputError, match=re.escape(message)):
        WaveSpec.parse(raw)


@pytest.mark.parametrize("wave", [0, -1, True, "two", 1.5, [2]])
def test_an_approval_needs_a_waves_number(wave):
    with pytest.raises(InputError, match="wave"):
        WaveResume.of({"wave": wave})
