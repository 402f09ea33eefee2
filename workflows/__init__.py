"""Deterministic Temporal workflows: the loop, signals, queries and timers."""
