"""An event loop in virtual time, on which a process can be frozen or killed between any two of its steps."""

import asyncio
import contextvars
import heapq
import itertools
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

EPOCH = datetime(2030, 1, 1, tzinfo=UTC)
PROCESS = contextvars.ContextVar("process", default=None)
_MAX_STEPS = 20_000


def date(seconds):
    return EPOCH + timedelta(seconds=seconds)


@dataclass(eq=False)
class Process:
    """While it is not `running`, whatever was started under it is parked."""

    running: bool = True
    parked: list = field(default_factory=list)


class _Handle:
    __slots__ = ("args", "callback", "context")

    def __init__(self, callback, args, context):
        self.callback, self.args = callback, args
        self.context = contextvars.copy_context() if context is None else context

    def cancel(self):
        self.callback = None


class Loop(asyncio.AbstractEventLoop):
    def __init__(self):
        self.now = 0.0
        self.tasks, self.errors = {}, []
        self._ready, self._timers, self._order = deque(), [], itertools.count()

    def time(self):
        return self.now

    def monotonic(self):
        """A real clock moves between two readings. Otherwise a wait for a rounding error would never end."""
        self.now += 1e-9
        return self.now

    def call_soon(self, callback, *args, context=None):
        self._ready.append(handle := _Handle(callback, args, context))
        return handle

    def call_at(self, when, callback, *args, context=None):
        heapq.heappush(self._timers, (when, next(self._order), handle := _Handle(callback, args, context)))
        return handle

    def call_later(self, delay, callback, *args, context=None):
        # A real clock moves on by itself, which code that sleeps for a remainder relies on.
        return self.call_at(self.now + delay + 1e-6, callback, *args, context=context)

    def after(self, delay, callback, *args):
        """As `call_later`, but outside every process."""
        return self.call_later(delay, callback, *args, context=contextvars.Context())

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, *, name=None, context=None, **_):
        task = asyncio.Task(coroutine, loop=self, name=name, context=context)
        self.tasks[task] = None
        task.add_done_callback(self.tasks.pop)
        return task

    def get_debug(self):
        return False

    def is_closed(self):
        return False

    def is_running(self):
        return True

    def call_exception_handler(self, context):
        self.errors.append(context)

    def thaw(self, process):
        process.running = True
        self._ready.extend(process.parked)
        process.parked.clear()

    @contextmanager
    def entered(self):
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            yield
        finally:
            asyncio._set_running_loop(outer)

    def drain(self):
        """Run all that needs no time to pass."""
        steps = 0
        while self._ready:
            handle = self._ready.popleft()
            steps += 1
            assert steps < _MAX_STEPS, "Something spins without letting time pass."
            if (process := handle.context.get(PROCESS)) and not process.running:
                process.parked.append(handle)
            elif handle.callback:
                handle.context.run(handle.callback, *handle.args)

    def run_for(self, seconds):
        end = self.now + seconds
        with self.entered():
            self.drain()
            while self._timers and self._timers[0][0] <= end:
                when, _, handle = heapq.heappop(self._timers)
                if handle.callback:
                    self.now = max(self.now, when)
                    self._ready.append(handle)
                    self.drain()
        self.now = end

    def close(self):
        """Unwind every task now, since the garbage collector would do so in the middle of another run."""
        with self.entered():
            for _ in range(10):
                for task in list(self.tasks):
                    task.cancel()
                self.drain()
