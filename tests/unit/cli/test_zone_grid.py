import pytest

from steadyroll.model.progress import ZoneProgress
from tests.unit.cli.test_display import drawn, progress


def in_zones(shown, names):
    counts = {"set": "cache", "total": 2, "updated": 1, "available": 2, "max_unavailable": 2}
    zones = [
        ZoneProgress(name=name, ordinals=range(place, shown.total, len(names)), **counts)
        for place, name in enumerate(names)
    ]
    return shown.but(zones=zones)


def test_the_grid_is_grouped_by_zone():
    text = drawn(in_zones(progress("UoxRoo"), ["a", "b\x1b[2J", ""]))
    assert " zone a  1/2, maxUnavailable 2\n  0 3\n  ● ▲\n" in text
    assert " zone b\\x1b[2J  1/2" in text
    assert " zone not known  1/2, maxUnavailable 2\n  2 5\n  ✗ ○\n" in text


@pytest.mark.parametrize(("pods", "zones"), [(9, 3), (30, 8), (1000, 3), (1000, 5), (1000, 8), (1000, 500)])
def test_any_number_of_zones_fits_the_terminal_and_hides_no_pod_that_is_down(pods, zones):
    text = drawn(in_zones(progress("x" + "o" * (pods - 1)), [f"z{each}" for each in range(zones)]))
    assert len(text.splitlines()) <= 24
    assert text.count("✗") == 2
