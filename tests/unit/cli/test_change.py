import pytest

from steadyroll.cli.change import abridged

REPOSITORY = "registry.example.com:5000/platform/cache"


@pytest.mark.parametrize(
    ("change", "cell"),
    [
        (None, None),
        ("main: app:v1 -> app:v2", "main: app:v1 -> app:v2"),
        (f"main: {REPOSITORY}:1.6.38 -> {REPOSITORY}:1.6.39; restart", "main: 1.6.38 -> 1.6.39; restart"),
        (f"main: {REPOSITORY}:1 -> registry.example.com/valkey:9", "main: cache:1 -> valkey:9"),
        (f"main: {REPOSITORY}@sha256:{'a' * 64} -> {REPOSITORY}@sha256:{'b' * 64}", "main: aaaaaaa -> bbbbbbb"),
        (f"main: {REPOSITORY}:1 -> mirror/cache:1", f"main: {REPOSITORY}:1 -> mirror/cache:1"),
    ],
)
def test_a_cell_shows_how_two_images_differ(change, cell):
    assert abridged(change) == cell
