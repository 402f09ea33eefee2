"""The labels and annotations that steadyroll reads and writes."""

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
