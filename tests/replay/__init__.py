"""Recorded histories, which every later version of the workflows must replay.

To cover a new path, add a module to `scenarios/` and run `python -m tests.replay.record`.
"""
