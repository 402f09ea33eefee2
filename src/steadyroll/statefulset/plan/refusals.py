"""Holds a StatefulSet rollout's write back after a refusal, and says why it was refused."""

from datetime import timedelta

from steadyroll.core.backoff import backed_off, explain, is_lasting
from steadyroll.core.ledger import Refusal
from steadyroll.core.messages import hold, listed
from steadyroll.core.steps import Hold
from steadyroll.model.reasons import Reason
from steadyroll.statefulset.plan.close import close
from steadyroll.statefulset.plan.guards import pdbs_over
from steadyroll.statefulset.plan.observe.replica import Replica
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View
from steadyroll.statefulset.plan.stages.stall import find_stall
from steadyroll.statefulset.steps import Create, EditSet, Patch, Remove, Run, Step

_BUDGET_LAG = timedelta(seconds=2)


def repeats(step: Step, refusal: Refusal) -> bool:
    """Whether this is the refused write again, with nothing changed that could help it."""
    context = step.context if isinstance(step, Remove) else ""
    return isinstance(step, Remove | Create | Run | Patch) and (step.subject, context) == (
        refusal.subject,
        refusal.context,
    )


def after_refusal(view: View, step: Step, refusal: Refusal) -> Step:
    if refusal.cause == "invalid" and isinstance(step, Patch) and isinstance(step.change, EditSet):
        pruned = step.change.restore and "revisionHistoryLimit" in refusal.message
        reason = Reason.NO_FORMER_REVISION if pruned else Reason.INVALID_INPUT
        return close(view, reason, f"Could not {refusal.subject}: {refusal.message}")
    shown = explain(refusal)
    if isinstance(step, Remove) and refusal.cause == "refused":
        shown = _refused_eviction(view, step, refusal.message, lasting=is_lasting(refusal)) or shown
        if shown.reason == Reason.DISRUPTION_BUDGET and _is_sure_to_be_refused(view, step):
            return shown
    if isinstance(step, Create) and is_lasting(refusal) and (stalled := find_stall(view)):
        shown = hold(Reason.READY_TIMEOUT, f"{stalled[0]} {shown.message}")
    return backed_off(step, refusal, shown, view.now)


def refused_dry_run(view: View, step: Remove, message: str) -> Hold:
    """A PodDisruptionBudget learns of a Ready pod only a moment later, so a refusal just after one is no news."""
    recent = any((at := each.set_ledger.ready_at) and view.now < at + _BUDGET_LAG for each in view.sets)
    shown = _refused_eviction(view, step, message, lasting=not recent) or hold(
        Reason.REQUEST_REFUSED,
        f"{step.pods[0].pod} is not drained, since a dry run of its removal is refused: {message.rstrip('.')}. "
        "steadyroll keeps trying, and goes on once that is fixed.",
    )
    return shown.but(retry_at=view.now + _BUDGET_LAG)


def _first_of(view: View, step: Remove) -> tuple[SetView, Replica]:
    owner = next(each for each in view.sets if each.name == step.pods[0].set_name)
    return owner, next(each for each in (*owner.replicas, *owner.surplus) if each.name == step.pods[0].pod)


def _is_sure_to_be_refused(view: View, step: Remove) -> bool:
    """This can last for days, and needs no further try: the budgets are watched, and a change voids the refusal."""
    _, replica = _first_of(view, step)
    return bool(replica.pod and replica.pod.ready) and any(not pdb.allowed for pdb in pdbs_over(view, replica))


def _refused_eviction(view: View, step: Remove, message: str, *, lasting: bool) -> Hold | None:
    """The status does not give the cause, so this quotes the server and adds what steadyroll can see."""
    if "disruptionbudget" not in message.lower().replace(" ", ""):
        return None
    owner, replica = _first_of(view, step)
    names = [pdb.name for pdb in pdbs_over(view, replica)]
    said = f"The eviction of {replica.name} is refused: {message.rstrip('.')}."
    if not lasting or (replica.serving and any(each.in_flight for each in owner.unsettled)):
        return hold(Reason.WAITING_FOR_DISRUPTION_BUDGET, f"{said} Trying again.")
    bypass = "or send configure with removal: delete"
    pdb = f"PodDisruptionBudget {listed(names)}" if names else "the PodDisruptionBudget"
    if len(names) > 1:
        way = f"It is under the PodDisruptionBudgets {listed(names)}. Leave it under one, {bypass}."
    elif not replica.serving:
        way = f"The pod is broken. Set unhealthyPodEvictionPolicy: AlwaysAllow on {pdb}, {bypass}."
    elif down := [each.name for each in owner.unsettled if each.in_maintenance]:
        way = f"{listed(down)} still counts against {pdb} in maintenance. Bring it back, widen the budget, {bypass}."
    else:
        way = f"Wait until {pdb} allows a disruption, widen it, {bypass}."
    return hold(Reason.DISRUPTION_BUDGET, f"{said} {way}")
