import pytest

from steadyroll.model.base import InputError, to_camel
from steadyroll.model.spec import Policy, StatefulSetSpec
from steadyroll.model.worker_deployment_spec import WorkerDeploymentPolicy, WorkerDeploymentSpec
from tests.unit.model.fuzz import cases, grammar, uses

SEEDS = range(60)


@pytest.mark.parametrize("parser", cases.PARSERS)
def test_each_input_is_used_or_clearly_refused(parser):
    accepted = 0
    for seed in SEEDS:
        try:
            accepted += cases.refusal_of(parser, cases.input_for(parser, seed)) is None
        except (Exception, cases.TooSlow) as error:
            error.add_note(f"Again: python -m {__package__} {parser} --seed {seed} --inputs 1")
            raise
    assert accepted >= 5, "Too few inputs get past the parser to try what follows it."


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (Policy, grammar.ANNOTATION),
        (StatefulSetSpec, [*grammar.SPEC, "name", "group", "checks"]),
        (WorkerDeploymentPolicy, grammar.VERSIONS_ANNOTATION),
        (WorkerDeploymentSpec, [*grammar.VERSIONS_SPEC, "name"]),
    ],
)
def test_the_grammar_has_every_field(model, fields):
    assert set(fields) == set(map(to_camel, model.model_fields))


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (OverflowError("date value out of range"), OverflowError),
        (InputError("invalid literal for int()"), AssertionError),
        (InputError("a\0b"), AssertionError),
        (InputError("long " * 1000), AssertionError),
        (None, cases.TooSlow),
    ],
)
def test_a_bad_parser_is_found_out(error, outcome, monkeypatch):
    def parse(_):
        while not error:
            pass
        raise error

    monkeypatch.setattr(cases, "CPU_SECONDS", 10 if error else 0.01)
    monkeypatch.setattr(uses, "parse_duration", parse)
    with pytest.raises(outcome):
        cases.refusal_of("duration", "1s")
