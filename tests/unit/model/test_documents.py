"""No annotation or file freezes or crashes its reader, or is read as something else."""

from datetime import timedelta

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from steadyroll.model.annotation import load_document, parse_annotation
from steadyroll.model.base import Input, InputError
from steadyroll.model.spec import Policy, StatefulSetSpec
from steadyroll.model.worker_deployment_spec import WorkerDeploymentPolicy


def chain(first, link, length):
    """Anchors of which each uses the one before it, as `@`."""
    links = (f"a{n}: &a{n} {link.replace('@', f'*a{n - 1}')}" for n in range(1, length))
    return "\n".join([f"a0: &a0 {first}", *links])


# The bombs are small enough that a reader without limits fails the test instead of hanging.
BAD = {
    "nested merge keys": (chain("{k: 1}", "{<<: [@, @]}", 18), "aliases and merge keys expand"),
    "nested aliases": (chain("[1]", "[@, @, @]", 13), "aliases and merge keys expand"),
    "many aliases of a long text": (f"last: [&a {'x' * 30_000}{', *a' * 100}]", "aliases and merge keys expand"),
    "a list in itself": ("maintenance: &a [*a]", "inside its own anchor"),
    "a merge of itself": ("&a {<<: *a}", "inside its own anchor"),
    "deep YAML": ("last: " + "[" * 5000, "nested more than"),
    "deep JSON": ("[" * 30_000 + "]" * 30_000, "nested more than"),
    "JSON that only later code would trip over": ("[" * 500 + "]" * 500, "nested more than"),
    "deep by aliases": (chain("1", "[" * 20 + "@" + "]" * 20, 60), "nested more than"),
    "a long key": ('{"' + "a" * 5000 + '-": 1}', "key is longer"),
    "a bad bool": ("delay: 1\npaused: !!bool maybe", "line 2: 'maybe' cannot be read as '!!bool'"),
    "a bad timestamp": ("delay: !!timestamp x", "'x' is not a duration"),
    "an empty int": ('maxUnavailable: !!int ""', "'' is not a count"),
    "an empty float": ('delay: !!float ""', "'' is not a duration"),
    "a list as an int": ("delay: !!int [1]", "expected a scalar"),
    "a list as a map": ("gates: !!map [1]", "expected a mapping"),
    "bytes": ("maintenance: !!binary Mw==", "not an ordinal"),
    "a set": ("maintenance: !!set {1, a}", "not an ordinal"),
    "a Python object": ("delay: !!python/name:os.sep", "cannot be read as"),
    "a date that there is not": ("delay: 2030-13-45", "not a duration"),
    "a huge int": ('{"delay": ' + "9" * 9000 + "}", "not a duration"),
    "a huge hexadecimal": ("last: 0x" + "f" * 9000, "not an ordinal"),
    "a huge sexagesimal": ("delay: 1" + ":59" * 9000 + ".5", "not a duration"),
    "a sexagesimal pod": ("maintenance: [1:30]", "'1:30' is not an ordinal"),
    "a sexagesimal budget": ("maxUnavailable: 1:30", "'1:30' is not a count"),
    "two pods joined by _": ("maintenance: 1_3", "'1_3' is not an ordinal"),
    "the same with a tag": ("maintenance: !!float 1_3", "'1_3' is not an ordinal"),
    "a list as a key": ("? [1]\n: 2", "unhashable key"),
    "a number as a key": ("1: 2", "unknown field 1"),
    "a key twice in a merge": ("<<: {maintenance: 1, maintenance: 2}", "given twice"),
    "a lone surrogate": (r'gates: [{prometheus: "\ud800", atLeast: 1}]', "not valid Unicode"),
    "a character that there is not": (r'delay: "\UFFFFFFFF"', "neither YAML nor JSON"),
    "a no-break space": ("delay:\xa01\nlast: 1", r"line 2, near 'delay:\\xa01"),
    "NUL": ("delay: 1\0", "#x0000"),
    "two documents": ("delay: 1\n---\nmaintenance: 1", "2 documents"),
}


@pytest.mark.parametrize(("text", "cause"), BAD.values(), ids=BAD)
def test_a_bad_document_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        parse_annotation(Policy, text)
    assert len(str(refusal.value).encode()) < 500


@pytest.mark.parametrize("field", [r'images: {"\ud800": a}', r'uid: "\ud800"'])
def test_a_file_with_a_text_that_could_not_be_sent_is_refused(field):
    with pytest.raises(InputError, match="not valid Unicode"):
        StatefulSetSpec.parse(load_document(f"name: cache\n{field}".encode()))


GOOD = {
    "a leading zero is not octal": ("maintenance: [010, 08, 007]", "maintenance", (10, 8, 7)),
    "minutes and seconds": ("delay: 1:30", "delay", timedelta(seconds=90)),
    "thousands": ("pauseAfter: [1_000]", "pause_after", [1000]),
    "an alias": ("maintenance: &pods [1]\nlast: *pods", "last", (1,)),
    "an empty document after it": ("---\nlast: 1\n---\n", "last", (1,)),
}


@pytest.mark.parametrize(("text", "field", "value"), GOOD.values(), ids=GOOD)
def test_a_good_document(text, field, value):
    assert getattr(parse_annotation(Policy, text), field) == value


def test_merge_keys_work_and_may_be_overridden():
    text = """
    roles:
      current: &one {maxUnavailable: 1, maxSurge: 1}
      target: &two {<<: *one, maxSurge: 2}
      deprecated: {<<: [*two, *one], maxUnavailable: 3}
    """
    limits = parse_annotation(WorkerDeploymentPolicy, text).roles.values()
    assert [(each.max_unavailable, each.max_surge) for each in limits] == [(1, 1), (1, 2), (3, 2)]


@pytest.mark.parametrize("text", ["once: [", "once: 1"])
def test_a_bad_annotation_is_read_once(text, monkeypatch):
    with pytest.raises(InputError) as first:
        parse_annotation(Policy, text)
    monkeypatch.delattr(yaml.reader.Reader, "peek")
    monkeypatch.delattr(Input, "parse")
    with pytest.raises(InputError) as second:
        parse_annotation(Policy, text)
    assert str(second.value) == str(first.value)


TAGS = [f"!!{tag} " for tag in "bool int float null str binary timestamp set omap pairs seq map merge value".split()]  # noqa: SIM905
SCALARS = ["", "1", "010", "1:30", ".nan", "1e999", "no", "=", "<<", "*a", "P9999999999Y", r'"\ud800"', r'"\0"', "set"]
MARKS = st.sampled_from(["", "", "&a "]).flatmap(lambda anchor: st.sampled_from([anchor + tag for tag in ["", *TAGS]]))
VALUES = st.recursive(
    st.builds("{}{}".format, MARKS, st.sampled_from(SCALARS)),
    lambda inner: (
        st.builds("{}[{}, {}]".format, MARKS, inner, inner) | st.builds("{}{{{} : {}}}".format, MARKS, inner, inner)
    ),
    max_leaves=4,
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(sorted(StatefulSetSpec.model_fields)), VALUES)
def test_any_yaml_is_refused_or_can_be_sent(field, value):
    try:
        said = StatefulSetSpec.parse(load_document(f"<<: {{name: cache}}\n{field}: {value}")).model_dump_json()
    except InputError as error:
        said = str(error)
    assert said.encode()
