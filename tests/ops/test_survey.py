from unittest.mock import AsyncMock

import pytest

from steadyroll.activities.kube.errors import Denied, Unreachable
from steadyroll.model.rights import Right
from steadyroll.ops.survey import Survey


@pytest.mark.parametrize(
    ("error", "left"),
    [(Unreachable("no answer"), {"shop": ["cache"]}), (Denied(Right("list", "statefulsets", "apps"), "shop"), {})],
)
async def test_a_takeover_outlasts_an_outage_but_not_its_namespace(error, left):
    survey = Survey(AsyncMock(**{"list.side_effect": error}))
    survey.taken_over["shop"] = ["cache"]
    await survey.refresh(["shop"])
    assert survey.taken_over == left
