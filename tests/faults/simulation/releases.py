"""The code that a worker runs: today's, or that of the last release, which is imported under another name."""

import atexit
import functools
import importlib
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from steadyroll.activities.catalog import ACTIVITIES
from steadyroll.backends.clients import Clients
from steadyroll.kube.api import Api
from steadyroll.kube.informer import SharedInformers
from steadyroll.workflows.payloads import DATA_CONVERTER
from steadyroll.workflows.statefulset import StatefulSetRollout
from steadyroll.workflows.waves import WaveRollout
from tests.support.release import check_out_release

_RENAMED = "steadyroll_released"


@dataclass(frozen=True, eq=False)
class Code:
    workflows: dict[str, type]
    api: type
    # From an instance of `api`, each activity by its name.
    activities: Callable
    converter: object

    def read(self, value, kind):
        """As a worker with this code decodes it. What the same code wrote is passed as it is, which is quicker."""
        if kind is None or isinstance(value, kind):
            return value
        return self.converter.from_payloads(self.converter.to_payloads([value]), [kind])[0]


def _todays_activities(api):
    clients = Clients(api, SharedInformers(api))
    return {definition_of(each).name: each(clients).__call__ for each in ACTIVITIES}


def definition_of(activity):
    return getattr(activity, "__temporal_activity_definition")


TODAY = Code(
    {"StatefulSetRollout": StatefulSetRollout, "WaveRollout": WaveRollout},
    Api,
    _todays_activities,
    DATA_CONVERTER.payload_converter,
)


@functools.cache
def released():
    """Only the package's name in its imports is changed, so that one process can hold both."""
    root = Path(tempfile.mkdtemp(prefix="steadyroll-release-"))
    atexit.register(shutil.rmtree, root)
    shutil.copytree(check_out_release(root) / "src/steadyroll", root / "renamed" / _RENAMED)
    for path in (root / "renamed").rglob("*.py"):
        path.write_text(re.sub(r"\b(from|import) steadyroll\b", rf"\1 {_RENAMED}", path.read_text()))
    sys.path.append(str(root / "renamed"))

    def module(name):
        return importlib.import_module(f"{_RENAMED}.{name}")

    catalog = module("activities.catalog")

    def activities(api):
        reach = catalog.Reach(api, module("activities.kube.watch").Watches(api))
        return {definition_of(each).name: each for each in catalog.rollout_activities(reach)}

    return Code(
        {"StatefulSetRollout": module("workflows.statefulset").StatefulSetRollout},
        module("activities.kube.api").Api,
        activities,
        module("workflows.payloads").DATA_CONVERTER.payload_converter,
    )
