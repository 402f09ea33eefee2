"""Judges one rollout from the pod events, the members' own answers and what each of them stores. It is pure."""

import itertools


def problems(audit, outages, acknowledged, stored):
    """`stored` is the set of numbers in each member, and `acknowledged` has those of all rollouts so far."""
    found = []
    try:
        audit.assert_max_unavailable(1)
    except AssertionError as error:
        found.append(f"By the pod events, {error}")
    if sorted(audit.removed) != sorted(stored):
        found.append(f"Each pod should go once, but these went: {audit.removed}.")
    if unseen := sorted(stored.keys() - {outage.member for outage in outages}):
        found.append(f"The samples show no outage of {unseen}, so they prove nothing.")
    for first, second in itertools.combinations(outages, 2):
        if (both := min(first.end, second.end) - max(first.start, second.start)) > 0:
            found.append(f"The quorum was lost: neither {first.member} nor {second.member} served for {both:.1f} s.")
    for member, numbers in stored.items():
        if lost := acknowledged - numbers:
            found.append(f"{member} lacks {len(lost)} acknowledged writes, of which the first is {min(lost)}.")
    return found
