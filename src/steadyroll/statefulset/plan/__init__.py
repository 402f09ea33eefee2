"""Decides the next step. Start at `planner.py`; the safety rules are in `guards.py`."""
