import pytest

from steadyroll.model.actions import describe, expand
from steadyroll.model.annotation import parse_annotation
from steadyroll.model.base import InputError
from steadyroll.model.selectors import matches, parse_selector
from steadyroll.model.spec import Policy, StatefulSetSpec


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("checks: [{http: {path: /health}}]", "checks.0.http: port is missing; write it like {port: 8008"),
        ("checks: [{http: {prot: 80}}]", "did you mean port?"),
        ("checks: [{httpGet: {port: 80}}]", "did you mean http?"),
        ("checks: [{http: {port: 70000}}]", "from 1 to 65535"),
        ("checks: [{http: {port: true}}]", "is not a port"),
        ("checks: [{exec: {container: main}}]", "command is missing"),
        ("checks: [{exec: {command: etcdctl endpoint health}}]", "as a list"),
        ("checks: [{exec: {command: []}}]", "as a list"),
        ("checks: [{exec: {command: [sleep, 5]}}]", "5 is not a text; write one, in quotes"),
        ("checks: [{pods: next}]", "exactly one of http and exec"),
        ("checks: {http: {port: 80}}", "write a list"),
        ("checks: [{workflow: {type: A, taskQueue: q}}]", "only as a hook or as stepDown"),
        ("checks: [{http: {port: 80}, pods: follower}]", "did you mean followers?"),
        ("checks: [{http: {port: 80, path: 'http://db/health'}}]", "is a URL"),
        ("checks: [{http: {port: 80, path: /a/../../secrets}}]", ". or .. segment"),
        ("checks: [{http: {port: 80, path: /%2e%2E%2fexec}}]", ". or .. segment"),
        ("checks: [{http: {port: 80, body: {a: 1}}}]", "needs a method such as POST"),
        ("hooks: {before: {http: {port: 80, method: POST, body: a=b}}}", "is not JSON"),
        ("hooks: {after: {exec: {command: [echo, $(CANDIDATE)]}}}", "only in leader.stepDown"),
        ("hooks: {after: {workflow: {type: Drain}}}", "taskQueue is missing"),
        ("leader: {selector: 'role: primary'}", "like role=primary"),
        ("leader: {selector: ''}", "like role=primary"),
        ("leader: {selector: role=primary, http: {port: 80}}", "exactly one of http, exec and selector"),
        ("leader: {stepDown: {http: {port: 80}}}", "exactly one of http, exec and selector"),
    ],
)
def test_a_bad_action_is_refused_with_the_way_out(text, words):
    with pytest.raises(InputError) as error:
        parse_annotation(Policy, text)
    assert words in str(error.value)


@pytest.mark.parametrize(
    "given",
    [
        {"checks": [{"http": {"port": 80}}]},
        {"leader": {"exec": {"command": ["id"]}}},
        {"leader": {"selector": "a=b", "stepDown": {"http": {"port": 80}}}},
        {"hooks": {"after": {"exec": {"command": ["id"]}}}},
    ],
)
def test_input_cannot_run_anything_in_a_pod(given):
    with pytest.raises(InputError, match=r"cannot be given as input.*steadyroll/spec"):
        StatefulSetSpec.parse({"name": "db", **given})


def test_other_ways_to_write_an_action_mean_the_same():
    typed = "hooks: {before: {http: {port: '80', path: drain, method: Post, scheme: HTTPS, body: {pod: $(POD_NAME)}}}}"
    clean = {"port": 80, "path": "/drain", "method": "post", "scheme": "https", "body": '{"pod": "$(POD_NAME)"}'}
    assert parse_annotation(Policy, typed) == Policy.parse({"hooks": {"before": {"http": clean}}})


def test_only_known_variables_are_expanded_and_only_once():
    variables = {"POD_NAME": "$(POD_IP)", "POD_IP": "10.0.0.1"}
    assert expand("$(POD_NAME) $(hostname) $POD_IP $(POD_IP)", variables) == "$(POD_IP) $(hostname) $POD_IP 10.0.0.1"


def test_a_message_has_no_query_and_no_argument():
    policy = parse_annotation(
        Policy, "checks: [{http: {port: 80, path: '/up?key=x'}}, {exec: {command: [cli, -a, x]}}]"
    )
    assert [describe(action) for _, action in policy.all_actions()] == ["GET '/up' on port 80", "exec 'cli'"]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("role=primary", True),
        ("role == primary, example.com/zone", True),
        ("role in (master, primary),!fenced", True),
        ("role!=primary", False),
        ("role notin (primary)", False),
        ("other!=x", True),
        ("role=", False),
    ],
)
def test_a_selector_matches_as_in_kubectl(selector, expected):
    assert matches(parse_selector(selector), {"role": "primary", "example.com/zone": "a"}) is expected
