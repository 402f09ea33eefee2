"""A rollout's `change`, for a cell of a table."""

import re

_FITS = 40
_IMAGES = re.compile(r"(\S+) -> ([^\s;,)]+)")


def abridged(change: str | None) -> str | None:
    """Real images begin with a long registry and path, so a cell would end before the tag."""
    return _IMAGES.sub(_what_differs, change) if change and len(change) > _FITS else change


def _what_differs(images: re.Match[str]) -> str:
    before, after = (re.sub(r"@sha256:(\w{7})\w+", r"@\1", each.rpartition("/")[2]) for each in images.groups())
    name = re.match(r"[^:@]+[:@]", before)
    if name and after.startswith(name[0]):
        before, after = before.removeprefix(name[0]), after.removeprefix(name[0])
    # If only the registries differ, they are the change.
    return f"{before} -> {after}" if before != after else images[0]
