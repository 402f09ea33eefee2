"""Decides the next step. Start at `planner.py`."""
