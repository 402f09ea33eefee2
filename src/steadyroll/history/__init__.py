"""Reads what a rollout did from the events of its Temporal history. Nothing here does input or output.

To read another kind of rollout, subclass `reader.Reader`, and list it in `kinds.READERS`.
"""
