"""The labels and annotations that steadyroll reads and writes."""

import re
from difflib import get_close_matches
from functools import lru_cache

DELAY = "rollout-delay"
MAX_UNAVAILABLE = "rollout-max-unavailable"
GROUP = "steadyroll/group"
ROLLOUT_GROUP = "rollout-group"
PAUSED = "steadyroll/paused"
SET_PAUSED = "grafana.com/rollout-paused"
MAINTENANCE = "steadyroll/maintenance"
AUTO = "steadyroll/auto"
SPEC = "steadyroll/spec"

ORIGINAL_STRATEGY = "steadyroll/original-strategy"
RECORD = "steadyroll/record"

FIELD_MANAGER = "steadyroll"

_PROTECTIVE = {key.partition("/")[2]: key for key in (GROUP, PAUSED, MAINTENANCE, SPEC)}
_IN_SPEC = (
    "delay",
    "maxunavailable",
    "last",
    "gates",
    "pauseafter",
    "onstall",
    "setdelay",
    "zonelabel",
    "windows",
    "window",
)


@lru_cache(maxsize=1024)
def correction(key: str) -> str | None:
    """The way out, if this key was probably meant to be a setting that protects pods."""
    if key in (*_PROTECTIVE.values(), SET_PAUSED):
        return None
    if get_close_matches(key.lower(), [SET_PAUSED], cutoff=0.93):
        return f"Rename it to {SET_PAUSED}"
    parts = re.fullmatch(r"([a-z]+)(?:\.[a-z.]+/|[-_./])([-\w]+)", key.lower())
    if not parts or not get_close_matches(parts[1], ["steadyroll"], cutoff=0.85):
        return None
    if close := get_close_matches(parts[2], _PROTECTIVE, n=1, cutoff=0.75):
        return f"Rename it to {_PROTECTIVE[close[0]]}"
    return f"Make it a field of the annotation {SPEC}" if re.sub("[-_]", "", parts[2]) in _IN_SPEC else None
