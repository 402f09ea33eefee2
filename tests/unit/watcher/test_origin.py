from dataclasses import replace

from steadyroll.watcher.origin import origin_of
from steadyroll.watcher.state import Handled, Watched
from tests.unit.watcher.test_assess import CACHE, assess

EDITED = replace(CACHE, managers={"template": ("helm", "kubectl-set"), "replicas": ("autoscaler",)})


def test_the_last_manager_of_the_template_is_named_if_kubernetes_knows_one():
    assert origin_of(assess(EDITED), Watched())[0] == "field manager kubectl-set"
    assert origin_of(assess(CACHE), Watched())[0] == "watcher"


def test_no_manager_is_named_for_pods_that_have_left_maintenance():
    by, why = origin_of(assess(EDITED), Watched(handled={"cache": Handled(change=EDITED.change)}))
    assert (by, "skipped pods" in why) == ("watcher", True)
