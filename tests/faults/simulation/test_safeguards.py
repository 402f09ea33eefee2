"""Each safeguard is needed: a schedule that passes with it breaks a promise without it."""

import pytest

from tests.faults.simulation.play import play
from tests.faults.simulation.safeguards import SAFEGUARDS
from tests.faults.simulation.wave_safeguards import WAVE_SAFEGUARDS

_ALL = SAFEGUARDS | WAVE_SAFEGUARDS


@pytest.mark.parametrize("name", _ALL)
def test_a_promise_breaks_without_the(name):
    safeguard = _ALL[name]
    assert play(safeguard.schedule).broken == []
    with safeguard.taken_away():
        result = play(safeguard.schedule)
    assert safeguard.promise in result.promises, "\n".join(result.log)
