"""Each check of the auditor passes on a good history, and fails on a bad one."""

from dataclasses import replace

import pytest

from tests.support.audit import Audit, PodEvent


def history(*lines, pods=("a-0", "a-1", "a-2", "b-0")):
    """From lines of "TIME POD STATE", after all pods were Ready at 0. A pod that is gone returns with a new UID."""
    events, lives = [], dict.fromkeys(pods, 0)
    for at, pod, state in map(str.split, [*(f"0 {pod} ready" for pod in pods), *lines]):
        events.append(PodEvent(pod[0], pod, f"{pod}/{lives[pod]}", state, float(at)))
        lives[pod] += state == "gone"
    return Audit(events)


def replaced(pod, at):
    return f"{at} {pod} terminating", f"{at + 1} {pod} gone", f"{at + 1} {pod} unready", f"{at + 2} {pod} ready"


GOOD = history(*replaced("a-2", 10), *replaced("a-1", 17), *replaced("b-0", 24))

CHECKS = {
    "twice": (lambda a: a.assert_no_pod_removed_twice(), [*replaced("a-2", 10), *replaced("a-2", 20)]),
    "never": (lambda a: a.assert_never_removed("a-0"), ["1 a-0 gone"]),
    "window": (lambda a: a.assert_nothing_removed(11, 17), replaced("a-0", 16)),
    "budget, terminating": (lambda a: a.assert_max_unavailable(1), ["1 a-2 terminating", "2 a-1 terminating"]),
    "budget, missing": (lambda a: a.assert_max_unavailable(1), ["1 a-2 gone", "2 a-1 terminating"]),
    "budget, unready": (lambda a: a.assert_max_unavailable(1), ["1 a-0 unready", "2 a-1 terminating"]),
    "budget, slot": (lambda a: a.assert_max_unavailable(1, delay=5), [*replaced("a-2", 10), "16.9 a-1 terminating"]),
    "zones": (lambda a: a.assert_one_set_at_a_time(), ["1 b-0 unready", "2 a-1 terminating"]),
    "delay": (lambda a: a.assert_delay(5), [*replaced("a-2", 10), "16.9 a-1 terminating"]),
    "delay, after a flap": (
        lambda a: a.assert_delay(5),
        [*replaced("a-2", 10), "14 a-2 unready", "15 a-2 ready", "18 a-1 terminating"],
    ),
    "delay, nothing to judge": (lambda a: a.assert_delay(5), replaced("a-2", 10)),
    "spacing": (lambda a: a.assert_spacing(7), [*replaced("a-2", 10), "16.9 a-1 terminating"]),
}


@pytest.mark.parametrize(("check", "bad"), CHECKS.values(), ids=CHECKS)
def test_a_check_tells_good_from_bad(check, bad):
    check(GOOD)
    with pytest.raises(AssertionError):
        check(history(*bad))


def test_figures():
    assert GOOD.removed == ["a-2", "a-1", "b-0"]
    assert GOOD.since(15).only("a").removed == ["a-1"]
    assert (GOOD.ready_gaps(), GOOD.removal_gaps()) == ([5, 5], [7, 7])
    assert (GOOD.peak_unavailable("a"), GOOD.least_ready()) == (1, 3)
    assert history("1 a-2 gone", "2 a-0 unready").peak_unavailable("a") == 2


def test_a_repair_and_a_pod_left_out_spend_no_budget():
    history("1 a-0 unready", "1 a-1 unready", "2 a-1 terminating").assert_max_unavailable(1)
    history("1 a-0 unready", "2 a-1 terminating").without("a-0").assert_max_unavailable(1)


def test_a_ready_that_was_received_late_does_not_shorten_the_delay():
    events = history(*replaced("a-2", 10), "17 a-1 terminating").events
    events[-2] = replace(events[-2], at=16, not_before=12)
    Audit(events).assert_delay(5)
