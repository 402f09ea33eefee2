from datetime import UTC, datetime
from pathlib import Path

import pytest
from rich.console import Console

from steadyroll.cli.display import Display
from steadyroll.cli.inputs import spec_of, spec_or_waves_of
from steadyroll.cli.options import ConnectionOptions, PolicyFlags
from steadyroll.cli.wording import reworded
from steadyroll.client import InputError
from steadyroll.client._waves import differences
from steadyroll.model.reasons import Reason
from tests.unit.waves.parent import WROTE, started, status

EXAMPLE = Path(__file__).parents[3] / "examples/waves/rollout.yaml"
# No command for waves may read it.
NOWHERE = ConnectionOptions(kubeconfig="/nonexistent", context="none")
NO_ZONE = "Mon 01:00-02:00 Europe/Nowhere"


def read(file=EXAMPLE, target=None, images=None, **flags):
    return spec_or_waves_of(target, NOWHERE, PolicyFlags(file=file, **flags), images)


def drawn(parent, live=False):
    console, target = Console(width=200, height=24, color_system=None), parent.state.spec.target
    with console.capture() as capture:
        console.print(Display(target, reworded(parent.progress, target, NOWHERE), datetime.now(UTC), live=live))
    return [" ".join(line.split()) for line in capture.get().splitlines()]


def test_the_target_and_the_flags_go_over_the_file():
    spec = read(target="waves/other", images=["sidecar=b:2"], delay="1m")
    given = spec.rollout(1, 0)[1].model_dump(mode="json")
    assert (spec.name, given["namespace"], given["delay"]) == ("other", "eu1", "1m")
    assert given["images"] == {"memcached": "memcached:1.6.39", "sidecar": "b:2"}
    assert differences(spec, read().model_dump(mode="json")) == ["targets"]


def test_a_file_means_the_same_however_it_was_saved(tmp_path):
    text = EXAMPLE.read_text().replace("onFailure: rollback", "on_failure: Rollback  ").replace("2s", "PT2S")
    (saved := tmp_path / "waves.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert differences(read(saved), read().model_dump(mode="json")) == []


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (("namespace: us1", "namespace: eu1"), {}, r"waves\.yaml: wave 2, target 2: .* given in wave 2, target 1"),
        (("delay: 2s", f"windows: [{NO_ZONE}]"), {}, "template: windows: .*Europe/Nowhere"),
        (("us1}", f"us1, windows: [{NO_ZONE}]}}"), {}, "wave 2, target 2: windows: .*Europe/Nowhere"),
        (("", ""), {"windows": [NO_ZONE]}, "^--window: "),
        (("waves:", "wave:"), {}, "unknown field 'wave'; did you mean waves"),
        (("approve: true", "approve:"), {}, "wave 2: approve: it has no value"),
        (("steadyroll, namespace: us1", "/_sys/a"), {}, "wave 2, target 2: taskQueue: .* reserved"),
        (("soak: 5s", "soak:"), {}, "wave 1: soak: it has no value"),
        (("- {taskQueue: steadyroll, namespace: staging}", "staging"), {}, "wave 1: targets: .*list, not 'staging'"),
        (("", ""), {"delay": "soon"}, "^--delay: "),
        (("", ""), {"enforce": True}, "--enforce does not apply to waves"),
    ],
)
def test_bad_input_names_the_file_or_the_flag(tmp_path, change, flags, message):
    (file := tmp_path / "waves.yaml").write_text(EXAMPLE.read_text().replace(*change))
    with pytest.raises(InputError, match=message):
        read(file, **flags)


def test_waves_need_a_file_and_only_start_and_plan_take_one():
    with pytest.raises(InputError, match="give -f FILE"):
        read(None, "waves/x")
    with pytest.raises(InputError, match="does not take waves"):
        spec_of(None, NOWHERE, PolicyFlags(file=EXAMPLE), undo=True)


def test_each_target_has_a_row_with_advice_about_its_own_target():
    parent = started({"targets": "staging", "soak": "0s"}, "eu us", {"targets": "asia", "approve": True})
    parent.ends("staging", updated=3, **WROTE).does()
    checkpoint = status(
        Reason.CHECKPOINT, message="Check \x1b[2J. Send the signal resume to go on.", total=3, updated=1
    )
    lines = drawn(parent.hears("eu", checkpoint).hears("us", None))
    assert lines[lines.index("Wave 1") :][:-2] == [
        "Wave 1",
        "staging default statefulset/cache Completed 3/3",
        "Wave 2",
        "eu default statefulset/cache Paused (Checkpoint) 1/3",
        r"Check \x1b[2J. To go on:",
        "steadyroll resume statefulset/cache -n default --task-queue eu",
        "us default statefulset/cache Rolling (NoWorker) -",
        "No worker answers on task queue us.",
        "Wave 3 needs approval",
        "asia default statefulset/cache Not started -",
    ]


def test_a_live_display_of_many_targets_keeps_those_at_work():
    parent = started("staging", " ".join(f"q{n}" for n in range(100)))
    assert len(drawn(parent)) > 100
    assert len(lines := drawn(parent, live=True)) < 24
    assert "staging default statefulset/cache Rolling -" in lines
