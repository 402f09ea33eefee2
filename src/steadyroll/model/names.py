"""Names of Kubernetes objects, checked before any of them becomes part of a URL."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from steadyroll.model.base import MAX_PODS, quoted
from steadyroll.model.forms import Trimmed, number_text, trimmed

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_NAME = rf"{_LABEL}(?:\.{_LABEL})*"


def _matching(pattern: str, longest: int, what: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if len(text) > longest or not re.fullmatch(pattern, text):
            raise ValueError(f"{quoted(text)} is not {what}, at most {longest} characters")
        return text

    return check


Namespace = Annotated[Trimmed, AfterValidator(_matching(_LABEL, 63, "a namespace: use a-z, 0-9 and '-'"))]
Name = Annotated[Trimmed, AfterValidator(_matching(_NAME, 253, "an object's name: use a-z, 0-9, '-' and '.'"))]
GroupName = Annotated[
    Trimmed,
    AfterValidator(_matching(r"[A-Za-z0-9](?:[-\w.]*[A-Za-z0-9])?", 63, "a label value: use A-z, 0-9 and '-_.'")),
]
LabelKey = Annotated[
    Trimmed,
    AfterValidator(
        _matching(
            rf"(?:{_NAME}/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{{0,61}}[A-Za-z0-9])?",
            317,
            "a label's key, such as topology.kubernetes.io/zone",
        )
    ),
]
Image = Annotated[Trimmed, AfterValidator(_matching(r"[!-~]+", 1024, "an image reference: use no spaces"))]
Uid = Annotated[str, Field(min_length=1, max_length=128), BeforeValidator(trimmed)]


def split_pod_name(name: str) -> tuple[str, int]:
    """The set's name and the ordinal."""
    set_name, _, ordinal = name.rpartition("-")
    return set_name, int(ordinal)


def parse_pod_reference(value: object) -> int | str:
    """An ordinal as an int (also from `"3"` or `3.0`), or a pod name."""
    text = number_text(value)
    if re.fullmatch(r"[0-9]{1,10}", text):
        return int(text)
    if len(text) <= 253 and re.fullmatch(rf"{_NAME}-(?:0|[1-9][0-9]{{0,9}})", text):
        return text
    raise ValueError(f"{quoted(value)} is not an ordinal such as 3 or a pod name such as cache-3")


def _pods(value: object) -> tuple[int | str, ...]:
    values = value if isinstance(value, list | tuple) else [value]
    if len(values) > MAX_PODS:
        raise ValueError(f"more than {MAX_PODS} pods")
    return tuple(parse_pod_reference(each) for each in values)


Pods = Annotated[Sequence[int | str], BeforeValidator(_pods)]


def pod_names(pods: Sequence[int | str], set_name: str | None) -> tuple[str, ...]:
    """Ordinals become names. A group has no `set_name`, and takes names only."""
    if set_name is None and (ordinals := [pod for pod in pods if isinstance(pod, int)]):
        raise ValueError(f"in a group the ordinal {ordinals[0]} is ambiguous; give the pod's name")
    return tuple(dict.fromkeys(pod if isinstance(pod, str) else f"{set_name}-{pod}" for pod in pods))
