"""A setup's zones, `only` and windows, as people write them in a rollout's input or in the annotation.

Shrinking may take away a set or a pod, so a setting that needs one goes with it.
"""

import json
import re

from tests.faults.simulation.scheduler import LABEL
from tests.support import members


def annotation(setup):
    lines = [f"{key}: {json.dumps(value)}" for key, value in _fields(setup).items() if setup.annotated]
    return "\n".join(filter(None, [members.annotation(setup), *lines]))


def as_input(setup):
    return {} if setup.annotated else _fields(setup)


def only(setup):
    return _existing(setup, setup.only)


def last(setup):
    return _existing(setup, setup.last)


def without_last(spec, pods):
    def shorter(line):
        return f"last: {json.dumps([pod for pod in json.loads(line[1]) if pod not in pods])}"

    return re.sub(r"^last: (.*)$", shorter, spec, flags=re.MULTILINE)


def pauses_after_zone(setup):
    return setup.pause_after_zone and not setup.released and bool(setup.zones or setup.sets > 1)


def _existing(setup, pods):
    return tuple(pod for pod in pods if pod[0] in "abc"[: setup.sets] and int(pod[2:]) < setup.replicas)


def _fields(setup):
    fields = {
        "zoneLabel": setup.zones and LABEL,
        "setDelay": setup.set_delay,
        "pauseAfter": ["zone"] * pauses_after_zone(setup),
        "last": [*last(setup)],
        "windows": [f"Tue {_in_berlin(opens)}-{_in_berlin(closes)} Europe/Berlin" for opens, closes in setup.windows],
    }
    return {key: value for key, value in fields.items() if value}


def _in_berlin(minutes):
    """The clock starts on a Tuesday in January, at midnight in UTC."""
    return f"{minutes // 60 + 1:02}:{minutes % 60:02}"
