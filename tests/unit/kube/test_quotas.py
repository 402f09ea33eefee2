import pytest

from steadyroll.kube.quotas import estimate, fits_without, tightest


def pod(cpu, **more):
    return {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}} if cpu else {}}], **more}


def exceeded(requested, used, limited):
    return f'pods "a-0" is forbidden: exceeded quota: q, requested: {requested}, used: {used}, limited: {limited}'


@pytest.mark.parametrize(
    ("refusal", "fits"),
    [
        (exceeded("pods=1", "pods=3", "pods=3"), True),
        (exceeded("pods=1", "pods=0", "pods=0"), False),
        (exceeded("pods=1", "pods=4", "pods=3"), False),
        (exceeded("cpu=150m,pods=1", "cpu=950m,pods=3", "cpu=1,pods=3"), True),
        (exceeded("requests.cpu=151m", "requests.cpu=950m", "requests.cpu=1"), False),
        (exceeded("limits.memory=1Gi", "limits.memory=1Gi", "limits.memory=1Gi"), False),
        ('pods "a-0" is forbidden: failed quota: q: must specify limits.cpu', False),
    ],
)
def test_a_quota_that_only_the_old_pod_fills_is_no_refusal(refusal, fits):
    assert fits_without(refusal, pod("100m")) == fits


@pytest.mark.parametrize(("cpu", "pods"), [("100m", None), ("200m", 2), ("1", 0)])
def test_how_many_pods_can_grow(cpu, pods):
    quota = {"metadata": {"name": "q"}, "status": {"hard": {"cpu": "650m"}, "used": {"cpu": "400m"}}}
    limit = tightest([quota], pod("100m"), pod(cpu))
    assert (limit and limit.pods) == pods


def priority(operator, *values):
    return {
        "scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, "values": values}]}
    }


ELSEWHERE = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"namespaceSelector": {}}]}}


@pytest.mark.parametrize(
    ("scopes", "new", "counted"),
    [
        ({"scopes": ["BestEffort"]}, pod(None), True),
        ({"scopes": ["BestEffort"]}, pod("1"), False),
        ({"scopes": ["Terminating"]}, pod("1"), False),
        ({"scopes": ["CrossNamespacePodAffinity"]}, pod("1", affinity=ELSEWHERE), True),
        (priority("In", "high"), pod("1", priorityClassName="high"), True),
        (priority("In", "high"), pod("1", priorityClassName="other"), False),
        (priority("NotIn", "low"), pod("1", priorityClassName="high"), True),
        (priority("DoesNotExist"), pod("1"), True),
    ],
)
def test_a_pod_that_enters_the_scope_of_a_quota_needs_room_in_it(scopes, new, counted):
    quota = {"metadata": {"name": "q"}, "spec": scopes, "status": {"hard": {"pods": "2"}}}
    limit = tightest([quota], pod("1", priorityClassName="low"), new)
    assert (limit and limit.pods) == (2 if counted else None)


@pytest.mark.parametrize(("cpu", "pods"), [("100m", 0), ("50m", None)])
def test_a_quota_that_is_exceeded_already_admits_only_a_pod_that_shrinks_enough(cpu, pods):
    quota = {"metadata": {"name": "q"}, "status": {"hard": {"cpu": "350m"}, "used": {"cpu": "400m"}}}
    limit = tightest([quota], pod("100m"), pod(cpu))
    assert (limit and limit.pods) == pods


def test_what_admission_added_to_the_old_pod_is_expected_again():
    quota = {"metadata": {"name": "q"}, "spec": {"scopes": ["BestEffort"]}, "status": {"hard": {"pods": "0"}}}
    assert tightest([quota], pod("100m"), estimate(pod("100m"), pod(None))) is None


def test_the_overhead_of_a_runtime_class_is_freed_too():
    assert fits_without(exceeded("cpu=150m", "cpu=300m", "cpu=300m"), pod("100m", overhead={"cpu": "50m"}))
