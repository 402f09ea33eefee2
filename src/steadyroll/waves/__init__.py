"""A rollout across clusters: the state of the parent workflow, and its decisions."""
