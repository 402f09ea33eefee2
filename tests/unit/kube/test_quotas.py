import pytest

from steadyroll.kube.quotas import fits_without, tightest


def pod(cpu):
    return {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}


def exceeded(requested, used, limited):
    return f'pods "a-0" is forbidden: exceeded quota: q, requested: {requested}, used: {used}, limited: {limited}'


@pytest.mark.parametrize(
    ("refusal", "fits"),
    [
        (exceeded("pods=1", "pods=3", "pods=3"), True),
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
