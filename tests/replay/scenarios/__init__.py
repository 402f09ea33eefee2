"""One scenario a module: `async def play(stage)` drives a rollout until it closes, and returns its workflow handle.

`stage` is a `tests.replay.stage.Stage`. With `SHORT_HISTORY = True` in the module, its Temporal server suggests
continue-as-new early. Every run of the workflow is recorded.
"""
