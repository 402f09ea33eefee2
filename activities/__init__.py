"""Temporal's activities: all that a rollout reads or writes. Each file is named after its activity."""
