"""When a start with `only` or `windows` may attach to the open rollout."""

import pytest

from steadyroll.client import StatefulSetSpec
from steadyroll.client._input import conflicts
from tests.unit.cli.test_display import progress

NIGHT = ["Mon 22:00-04:00 UTC"]
CASES = {
    "the same pods, by name": ({"only": ["cache-1", 0]}, {"only": [0, 1]}, {}, []),
    "all pods beside some": ({}, {"only": [0]}, {}, ["only"]),
    "some pods beside all": ({"only": [0]}, {}, {}, ["only"]),
    "the windows in force": ({"windows": NIGHT}, {}, {"windows": NIGHT}, []),
    "windows that were lifted since": ({"windows": NIGHT}, {"windows": NIGHT}, {}, ["windows"]),
    "none beside those of the annotation": ({"windows": []}, {}, {"windows": NIGHT}, ["windows"]),
    "a signal may change them": ({"windows": NIGHT}, {}, {"windows": NIGHT, "pending_signals": 1}, ["windows"]),
    "it has yet to plan": ({"windows": NIGHT}, {"windows": NIGHT}, {"sets": []}, []),
}


@pytest.mark.parametrize(("ours", "theirs", "shown", "fields"), CASES.values(), ids=CASES)
async def test_conflicts(ours, theirs, shown, fields):
    async def their_progress():
        return progress(**shown)

    spec = StatefulSetSpec.parse({"name": "cache", **ours})
    assert await conflicts(spec, {"name": "cache", **theirs}, their_progress) == fields
