"""Waiting on a condition in place of a sleep."""

import asyncio
import inspect
import time

# Generous, since it is only ever spent by a test that fails.
TIMEOUT = 60


async def until(condition, timeout=TIMEOUT, *, show=None, interval=0.05):
    """Call `condition`, plain or async, until its answer is true, and return that answer.

    An AssertionError counts as "not yet". The failure quotes the condition, its last answer, and what `show` returns.
    """
    __tracebackhide__ = True
    began = time.monotonic()
    deadline = began + timeout
    while True:
        try:
            if answer := await asyncio.wait_for(_call(condition), max(deadline - time.monotonic(), 5)):
                return answer
        except (AssertionError, TimeoutError) as error:
            answer = error
        if time.monotonic() > deadline:
            state = f"\nState: {await _call(show)}" if show else ""
            raise AssertionError(f"Not true after {timeout} s: {_source(condition)}\nLast answer: {answer!r}{state}")
        # A long wait asks less often, since the questions take CPU from what is waited for.
        await asyncio.sleep(max(interval, min((time.monotonic() - began) / 5, 0.3)))


async def _call(function):
    answer = function()
    return await answer if inspect.isawaitable(answer) else answer


def _source(function):
    try:
        return inspect.getsource(function).strip()
    except (OSError, TypeError):
        return repr(function)
