"""The state of a StatefulSet rollout, and its planner. It does no I/O."""
