"""Frozen values that pass between the planner, the workflows and the activities."""
