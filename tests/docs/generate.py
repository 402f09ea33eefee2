"""`make docs` writes the parts of the manual that come from the code."""

from itertools import groupby
from pathlib import Path

from steadyroll.core.permissions import FEATURES
from steadyroll.model.reasons import Reason
from tests.docs import cli_reference

DOCS = Path(__file__).parents[2] / "docs"


def table(*rows):
    header, *body = (f"| {' | '.join(row)} |\n" for row in rows)
    return "".join([header, "|---" * len(rows[0]) + "|\n", *body])


def permissions():
    def grants(feature):
        by_resource = groupby(feature.permissions, lambda each: each.resource)
        return "; ".join(f"`{resource}`: {', '.join(each.verb for each in same)}" for resource, same in by_resource)

    rows = [
        (f"`rights.{each.chart_value}`" if each.chart_value else "always", each.purpose, grants(each))
        for each in FEATURES
    ]
    return table(("Chart value", "Lets the worker", "Grants"), *rows)


def reasons():
    return table(
        ("Phase", "Reason", "Meaning"), *((f"`{each.phase}`", f"`{each}`", each.note) for each in Reason if each.note)
    )


def pages():
    """Each generated page's path, and the text that it should have."""
    found = {cli_reference.PAGE: cli_reference.page()}
    for name, part in (("security.md", permissions), ("contract.md", reasons)):
        start = f"<!-- generated: {part.__name__} -->\n"
        before, rest = (DOCS / name).read_text().split(start)
        found[DOCS / name] = before + start + part() + rest[rest.index("<!-- end -->") :]
    return found


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
