"""What a rollout changes, for people. The ledger keeps it, since the pods no longer show it once they are replaced."""

from collections import Counter

from steadyroll.core.messages import listed
from steadyroll.model.names import pod_names
from steadyroll.statefulset.ledger import ChangeNote, Ledger
from steadyroll.statefulset.lookups import TemplateChange
from steadyroll.statefulset.plan.observe.set_view import SetView
from steadyroll.statefulset.plan.observe.view import View

_LONGEST = 300


def note_changes(view: View, ledger: Ledger) -> Ledger:
    for owner in () if view.snapshot.answered or view.spec.release else view.rolled:
        revisions, noted = _revisions(view, owner), owner.set_ledger.change_note
        if revisions and not (noted and (noted.before, noted.after) == revisions):
            before, after = revisions
            pod = next((name for name, pod in sorted(owner.member.pods.items()) if pod.revision == before), None)
            parts = view.snapshot.lookup(TemplateChange(before, after, pod, tuple(owner.sts.images.items())))
            text = _cut("; ".join(parts or ()) or f"revision {before} -> {after}")
            ledger = ledger.with_set(owner.name, change_note=ChangeNote(before=before, after=after, text=text))
    return ledger


def change_of(view: View, ledger: Ledger) -> str | None:
    by_set = {owner.name: text for owner in view.targeted if (text := _text(view, owner, ledger))}
    alike = len(set(by_set.values())) == 1 and len(by_set) == len(view.targeted)
    parts = list(by_set.values())[:1] if alike else [f"{name} ({text})" for name, text in by_set.items()]
    parts += ["restart"] * bool(view.state.restarted_at)
    only = f", only {listed(pod_names(view.spec.only, view.spec.name))}" * bool(view.spec.only)
    return _cut("; ".join(parts)) + only if parts else None


def _revisions(view: View, owner: SetView) -> tuple[str, str] | None:
    """From which to which the pods go. A rollback after a stall keeps the note of the release that it takes back."""
    set_ledger, target = owner.set_ledger, owner.sts.update_revision
    if not (owner.observed and set_ledger.images_written):
        return None
    if set_ledger.restore_from and view.rolling_back:
        return (set_ledger.restore_from, target) if view.spec.undo and target != set_ledger.restore_from else None
    if view.spec.undo and not view.ledger.rollback:
        return None
    if set_ledger.change_note and set_ledger.change_note.after == target:
        return None
    running = Counter(each.pod.revision for each in owner.replicas if each.pod and each.chosen)
    del running[target]
    return (running.most_common(1)[0][0], target) if running else None


def _text(view: View, owner: SetView, ledger: Ledger) -> str:
    if not owner.set_ledger.images_written and owner.sts.images.keys() >= view.spec.images.keys():
        pairs = ((name, owner.sts.images[name], image) for name, image in view.spec.images.items())
        if unwritten := [f"{name}: {had} -> {image}" for name, had, image in pairs if had != image]:
            return "; ".join(unwritten)
    note = ledger.sets[owner.name].change_note
    return note.text if note else ""


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."
