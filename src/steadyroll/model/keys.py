"""The labels and annotations that steadyroll reads and writes."""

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


@lru_cache(maxsize=1024)
def misspelt(key: str) -> str | None:
    """The setting that protects pods, and that this key was probably meant to be."""
    known = (GROUP, PAUSED, MAINTENANCE, SPEC)
    prefix, _, name = key.lower().rpartition("/")
    if key in known or not get_close_matches(prefix, ["steadyroll"], cutoff=0.85):
        return None
    close = get_close_matches(name, [each.partition("/")[2] for each in known], n=1, cutoff=0.75)
    return f"steadyroll/{close[0]}" if close else None
