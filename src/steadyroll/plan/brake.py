"""Everything that pauses a rollout. The same for every kind."""

from collections.abc import Iterable

from steadyroll.model import keys
from steadyroll.model.reasons import Reason
from steadyroll.model.snapshot import Workload
from steadyroll.model.state import BaseState, Brake


def brake_on(state: BaseState, workloads: Iterable[Workload], *, starts_paused: bool = False) -> Brake | None:
    if braked := next((each for each in workloads if each.braked), None):
        message = f"{braked.name} has {keys.PAUSED}. Remove that to go on; the signal resume does not lift it."
        return Brake(reason=Reason.PAUSED_BY_ANNOTATION, message=message)
    if state.brake:
        return state.brake
    return Brake.by("The rollout was started paused.") if starts_paused and not state.resumed else None
