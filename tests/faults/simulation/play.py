"""Plays one schedule, in one cluster or in waves, and gives the verdict."""

import logging
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from traceback import format_exception
from types import SimpleNamespace
from unittest.mock import patch

from steadyroll.client import _rollout
from steadyroll.client._answer import Answer
from tests.faults.simulation.clock import Loop
from tests.faults.simulation.frontend import Frontend
from tests.faults.simulation.temporal import Livelock, standing_in
from tests.faults.simulation.waves import Parent
from tests.faults.simulation.world import World
from tests.support.promises import Broken


@dataclass(frozen=True)
class Result:
    broken: list[Broken]
    counts: Counter
    log: list[str]

    @property
    def promises(self):
        return {each.promise for each in self.broken}


def play(schedule):
    server, found = Frontend(loop := Loop(), schedule.seed), []
    script = (Parent if schedule.waves else World)(server, schedule).script()
    sites = [queue.world for queue in server.queues.values()]
    clock = SimpleNamespace(monotonic=loop.monotonic)
    with ExitStack() as stack:
        stack.enter_context(standing_in(server))
        for name, module in list(sys.modules.items()):
            if name.startswith("steadyroll") and getattr(module, "time", None) is time:
                stack.enter_context(patch.object(module, "time", clock))
                # An idle wait plans once a second, which would be most of a run's cost.
                if hasattr(module, "_TICK"):
                    stack.enter_context(patch.object(module, "_TICK", 3.0))
        # Its default is the real clock's.
        stack.enter_context(patch.object(_rollout, "Answer", lambda *fields: Answer(*fields, at=loop.time())))
        stack.enter_context(patch.object(logging.getLogger("steadyroll.activities.watch_targets"), "disabled", True))
        stack.callback(loop.close)
        for site in sites:
            stack.callback(site.temporal.close)
        try:
            for seconds in script:
                loop.run_for(seconds)
        except Livelock as livelock:
            found.append(Broken("livelock", str(livelock)))
        except Exception as error:
            sites[0].errors.append(error)
        found += [Broken("error", "".join(format_exception(error))) for site in sites for error in site.errors]
        found += [Broken(each.promise, site.prefix + each.detail) for site in sites for each in site.verdict()]
        log = sorted(((at, site.prefix, text) for site in sites for at, text in site.log), key=lambda line: line[0])
        lines = [f"{at:8.3f} {prefix.replace('/', ': ')}{text}" for at, prefix, text in log]
        return Result(found, sum((site.counts for site in sites), Counter()), lines)
