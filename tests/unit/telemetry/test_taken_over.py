from unittest.mock import AsyncMock

import pytest

from steadyroll.core.permissions import Permission
from steadyroll.kube.errors import Denied, Unreachable
from steadyroll.telemetry.taken_over import TakenOverSets


@pytest.mark.parametrize(
    ("error", "left"),
    [(Unreachable("no answer"), {"shop": ["cache"]}), (Denied(Permission("list", "statefulsets", "apps"), "shop"), {})],
)
async def test_a_takeover_outlasts_an_outage_but_not_its_namespace(error, left):
    taken_over = TakenOverSets(AsyncMock(**{"list.side_effect": error}))
    taken_over.taken_over["shop"] = ["cache"]
    await taken_over.refresh(["shop"])
    assert taken_over.taken_over == left
