"""Everything that people do to stop a rollout: cancel, pause, release."""

from steadyroll.core.messages import counted, listed
from steadyroll.core.pause import pause_request_for
from steadyroll.core.state import PauseRequest
from steadyroll.core.steps import Hold, Pause
from steadyroll.model import keys
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.after import after_owed
from steadyroll.statefulset.plan.close import close, wait_for_controller, would_restart
from steadyroll.statefulset.plan.observe.view import StageResult, View


def stop(view: View) -> StageResult:
    if view.state.cancelled:
        message = f"The rollout of {view.spec.target} was cancelled after replacing {counted(view.replaced)}."
        return close(view, Reason.CANCELLED, message)
    if pause := pause_on_unknown_pods(view):
        return pause
    if pause_request := pause_request_of(view):
        return Hold(reason=pause_request.reason, message=pause_request.message)
    return _release(view) if view.spec.release else None


def pause_request_of(view: View) -> PauseRequest | None:
    # A release removes no pod, and is the way out of a set's policy, so only its own input pauses it.
    if view.spec.release:
        return pause_request_for(view.state, (), starts_paused=view.state.spec.paused)
    return pause_request_for(view.state, (each.sts for each in view.sets), starts_paused=view.spec.paused)


def pause_on_unknown_pods(view: View) -> Pause | None:
    """A typo must not cost the pod that it meant to protect."""
    if not (unknown := view.unknown(view.state.unchecked)):
        return None
    message = f"A maintenance signal named {listed(unknown)}, which {view.spec.target} does not have."
    return Pause(reason=Reason.BAD_SIGNAL, message=message, unknown_pods=unknown)


def _release(view: View) -> StageResult:
    for owner in view.targeted:
        if not owner.sts.taken_over or owner.member.exempt:
            continue
        if not owner.member.rolled:
            message = f"{owner.name} is not handed back while it has {keys.SET_PAUSED}. Remove that."
            return close(view, Reason.RELEASE_REFUSED, message)
        if not owner.observed:
            return wait_for_controller(owner)
        if not owner.sts.own_strategy.type:
            message = f"The original strategy of {owner.name} cannot be read. Set its updateStrategy yourself."
            return close(view, Reason.RELEASE_REFUSED, message)
        if pods := would_restart(owner):
            return close(
                view,
                Reason.RELEASE_REFUSED,
                f"Handing {owner.name} back would make Kubernetes restart {listed(pods)}. Start a rollout to update "
                "them, or revert the template, and the strategy is handed back.",
            )
    if owed := after_owed(view):
        message = f"hooks.after has not passed on {listed(owed)}. Fix the pod or the hook, and release again."
        return close(view, Reason.RELEASE_REFUSED, message)
    return close(view, Reason.RELEASED, f"{view.spec.target} has its own strategy, and no pod is owed.")
