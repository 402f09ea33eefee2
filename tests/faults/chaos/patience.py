"""Waiting and trying again, for people whose servers come and go."""

import asyncio
import time

from temporalio.service import RPCError, RPCStatusCode

from steadyroll.sandbox.api import FAILURES, ApiError

# Several removals in a row may each go unanswered for 45 s, on a loaded machine. And a rollout that was at rest when
# its worker died goes on only after 90 s. Only a failure spends it all. `rests.py` holds failover to tighter bounds.
PATIENCE = 240 + 90


async def soon(condition, seconds):
    """Whether the condition comes true within that time."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    return bool(condition())


async def insist(call):
    """Repeats a call for as long as a server or a worker is away."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return await call()
        except (RPCError, *FAILURES) as error:
            if _is_an_answer(error) or time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.3)


async def unless(statuses, call):
    """Those statuses of the API server mean that the call has lost its point."""
    try:
        await insist(call)
    except ApiError as error:
        if error.status not in statuses:
            raise


async def unless_closed(call):
    """None if Temporal has no such workflow, or has closed it."""
    try:
        return await insist(call)
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
    return None


def _is_an_answer(error):
    if isinstance(error, RPCError):
        return error.status in (RPCStatusCode.NOT_FOUND, RPCStatusCode.INVALID_ARGUMENT)
    return isinstance(error, ApiError) and error.status in (400, 404, 409, 422)
