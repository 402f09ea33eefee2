"""Plays a `WaveRollout` by hand, with a given `now`. Targets are named by their task queues."""

from datetime import UTC, datetime, timedelta

from steadyroll.core.parent import parents_note
from steadyroll.core.state import PauseRequest
from steadyroll.model.reasons import Reason
from steadyroll.model.wave_spec import WaveSpec
from steadyroll.waves.planner import plan
from steadyroll.waves.progress import progress_of
from steadyroll.waves.state import State, Status
from steadyroll.waves.steps import AskApproval, Done, ReportBadSignal, Signal, Start, Wait

WROTE = {"changes": {"cache": {"before": "v1", "after": "v2"}}, "total": 3}
NOTE = parents_note("waves/x", "paused", "", "")


def status(reason, **fields):
    return Status(phase=reason.phase, reason=reason, **fields)


class Parent:
    def __init__(self, *waves, **spec):
        """A wave is "eu us", or {"targets": "eu us", ...}."""
        waves = [each if isinstance(each, dict) else {"targets": each} for each in waves]
        waves = [wave | {"targets": [{"taskQueue": each} for each in wave["targets"].split()]} for wave in waves]
        template = {"name": "cache", "images": {"main": "v2"}, **spec.pop("template", {})}
        self.state = State.first(WaveSpec.parse({"name": "x", "template": template, "waves": waves, **spec}))
        self.now, self.step = datetime(2030, 1, 1, tzinfo=UTC), None
        # What the check finds, where that is not a free target.
        self.obstacles = {}

    def does(self):
        """The steps up to the next wait, such as ["cancel eu us"]. Checks are answered."""
        steps = []
        for _ in range(200):
            # As after continue-as-new.
            self.state, self.step = plan(State.model_validate(self.state.stored()), self.now)
            rows = [self.state.rows[each] for each in getattr(self.step, "rows", ())]
            names = " ".join(row.task_queue for row in rows)
            match self.step:
                case Wait():
                    before = self.state
                    for row in rows:
                        if not row.child.started:
                            self.hears(row.task_queue, self.obstacles.get(row.task_queue, Status()))
                    if self.state == before:
                        return steps
                case Done():
                    return [*steps, "done"]
                case AskApproval(wave):
                    steps.append(f"ask {wave}")
                case ReportBadSignal():
                    steps.append("report")
                case Start():
                    steps.append(f"{'undo' if rows[0].undo else 'start'} {names}")
                case step:
                    steps.append(f"{step.name if isinstance(step, Signal) else 'cancel'} {names}")
        raise AssertionError(f"The planner goes round in circles: {steps[-3:]}")

    def row(self, name):
        return self.state.where(lambda row: row.task_queue == name)[0]

    def hears(self, name, heard):
        """None stands for no worker."""
        self.state = self.state.seeing({self.row(name): heard})
        return self

    def ends(self, name, reason=Reason.COMPLETED, **fields):
        """A cancelled child has no result."""
        result = None if reason is Reason.CANCELLED else status(reason, **fields)
        self.state = self.state.with_children([self.row(name)], lambda child: child.closing(result))
        return self

    def passes(self, **time):
        self.now += timedelta(**time)
        return self

    def pause(self, reason=Reason.PAUSED):
        self.state = self.state.paused(PauseRequest.by("Paused.", reason), NOTE)
        return self

    def resume(self, wave=None):
        self.state = self.state.approving(wave) if wave else self.state.resumed("")
        return self

    def cancel(self):
        self.state = self.state.but(cancelled=True)
        return self

    @property
    def progress(self):
        return progress_of(self.state, done=isinstance(self.step, Done))

    def says(self, reason, *words):
        assert self.progress.reason == reason, self.progress.message
        assert all(word in self.progress.message for word in words), self.progress.message
        return True


def started(*waves, **spec):
    parent = Parent(*waves, **spec)
    assert parent.does()[0].startswith("start")
    return parent
