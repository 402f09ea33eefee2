"""Turns candidates into a removal: as many, in order, as the guards let through."""

from collections.abc import Sequence

from steadyroll.model.ledger import Removal
from steadyroll.model.questions import Question, Unanswered
from steadyroll.model.reasons import Reason
from steadyroll.model.steps import Remove
from steadyroll.plan.guards import Guard, Turn, budgets_over
from steadyroll.plan.view import Answer, Replica, SetView, View
from steadyroll.plan.waiting import replacing

# Every request of one step must start within the attempt's deadline.
MAX_BATCH = 100


def pick(view: View, owner: SetView, candidates: Sequence[Replica], guards: Sequence[Guard]) -> Answer:
    picked: list[Replica] = []
    # Gathered for the whole batch, so that they are looked up together.
    questions: list[Question[object]] = []

    def objection(turn: Turn) -> Answer:
        for guard in guards:
            try:
                if answer := guard(turn):
                    return answer
            except Unanswered as open_:
                questions.extend(open_.questions)
        return None

    answer = None
    for replica in candidates[:MAX_BATCH]:
        if answer := objection(Turn(view, owner, replica, picked)):
            break
        picked.append(replica)
    if questions:
        raise Unanswered(questions)
    return _removal(view, owner, picked) if picked else answer


def _removal(view: View, owner: SetView, picked: list[Replica]) -> Remove:
    pods = tuple(
        Removal(
            pod=replica.name,
            uid=replica.pod.uid,
            version=replica.pod.version,
            serving=replica.serving,
            owed=replica.ordinal in owner.sts.ordinals and owner.blocked_by_maintenance(replica),
            surplus=replica.ordinal not in owner.sts.ordinals,
            grace=replica.pod.grace,
        )
        for replica in picked
        if replica.pod
    )
    names = [pod.pod for pod in pods]
    message = f"Removing {names[0]} to finish the scale-down." if pods[0].surplus else replacing(names)
    allowed = [budget.allowed for budget in budgets_over(view, picked[0])]
    context = f"{names[0]} {sum(replica.available for replica in owner.replicas)} {allowed}"
    return Remove(reason=Reason.WAITING_FOR_POD, message=message, pods=pods, removal=view.spec.removal, context=context)
