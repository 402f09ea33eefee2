"""What commands say of a rollout, with no server."""

from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from unittest.mock import AsyncMock

import pytest

from steadyroll.cli import steering
from steadyroll.cli.app import main
from steadyroll.cli.connection import namespace_of
from steadyroll.cli.failure import Failure
from steadyroll.cli.options import ConnectionOptions, TuningFlags
from steadyroll.client import InputError, Phase, Progress, Target
from steadyroll.model.progress import MaintenanceProgress
from tests.unit.cli.test_display import progress

CONNECTION = ConnectionOptions(namespace="shop")


@pytest.fixture
def ended(monkeypatch, tmp_path):
    """A set's closed rollout, beside the open one of a group that holds only zone-a."""
    rollout = AsyncMock(target=Target(namespace="shop", kind="statefulset", name="zone-a"), closed_at=datetime.now(UTC))
    rollout.progress.return_value = Progress(phase=Phase.COMPLETED, reason="Completed", message="Done.")
    group = AsyncMock(target=Target(namespace="shop", kind="group", name="zones"))
    group.progress.return_value = progress(sets=[progress().sets[0].but(name="zone-a")])
    rollouts = AsyncMock(**{"find.return_value": rollout, "list.return_value": [group]})
    rollouts.timeout, rollouts.elsewhere.return_value = timedelta(seconds=30), []
    rollout.task_queue = group.task_queue = CONNECTION.task_queue
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setattr(steering, "connect", AsyncMock(return_value=rollouts))
    return rollout


async def test_a_set_that_its_group_is_rolling_is_not_called_ended(ended):
    with pytest.raises(InputError, match="name group/zones instead"):
        await steering.pause("sts/zone-a", CONNECTION, "")
    with pytest.raises(InputError, match="name group/zones instead"):
        await steering.cancel("sts/zone-a", CONNECTION)


@pytest.mark.parametrize(("name", "points"), [("zone-a", True), ("cache", False)])
async def test_status_points_to_the_group_of_its_own_set_only(ended, capsys, name, points):
    await steering.status(f"sts/{name}", CONNECTION, watch=False, strict=False, output="json")
    assert ("steadyroll status group/zones -n shop" in capsys.readouterr().err) == points


@pytest.mark.parametrize(
    ("marked", "skipped", "late"),
    [(["zone-a-1"], ["zone-a-1"], False), (["zone-a-1"], [], True), ([], [], False)],
    ids=["in time", "too late", "the cluster cannot be read"],
)
async def test_a_pod_is_called_replaced_only_if_the_rollout_has_seen_it(ended, capsys, marked, skipped, late):
    ended.closed_at, maintenance = None, [MaintenanceProgress(pods=marked, source="rollout")]
    seen = Progress(phase=Phase.BLOCKED, reason="", message="", maintenance=maintenance, skipped=skipped)
    ended.add_maintenance.return_value = seen
    await steering.add_maintenance("sts/zone-a", ["1"], CONNECTION, None, "")
    assert ("Already replaced" in capsys.readouterr().err) == late


@pytest.mark.parametrize(
    ("phase", "command"),
    [
        (Phase.COMPLETED, lambda: steering.pause("sts/zone-a", CONNECTION, "")),
        (Phase.COMPLETED, lambda: steering.add_maintenance("sts/zone-a", ["1"], CONNECTION, None, "")),
        (Phase.CANCELLED, lambda: steering.resume("sts/zone-a", CONNECTION, "")),
        (Phase.FAILED, lambda: steering.configure("sts/zone-a", CONNECTION, TuningFlags(delay="1s"))),
    ],
)
async def test_a_signal_that_meets_the_end_of_the_rollout_is_no_success(ended, phase, command):
    ended.closed_at = None
    for method in (ended.pause, ended.add_maintenance, ended.resume, ended.configure):
        method.return_value = progress(phase=phase)
    with pytest.raises(Failure, match="has ended meanwhile"):
        await command()


@pytest.mark.parametrize(("text", "fine"), [("", True), ("# none\n", True), ("a: !!bool maybe", False), ("[a]", False)])
def test_a_blank_kubeconfig_is_passed_over_and_an_odd_one_is_named(tmp_path, monkeypatch, text, fine):
    (tmp_path / "first").write_text(text)
    (tmp_path / "second").write_text("{current-context: a, contexts: [{name: a, context: {namespace: shop}}]}")
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/first:{tmp_path}/second")
    with nullcontext() if fine else pytest.raises(InputError, match="first: it is no kubeconfig"):
        assert namespace_of(ConnectionOptions()) == "shop"


def test_a_broken_profile_is_not_quoted(tmp_path, monkeypatch, capsys):
    (tmp_path / "temporal.toml").write_text('[profile.default]\napi_key = "hunter2\n')
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    monkeypatch.setattr("steadyroll.telemetry.logs.configure_logs", lambda as_json: None)
    for args in (["list", "-A"], ["worker", "--local", f"--kubeconfig={tmp_path}/none"]):
        with pytest.raises(SystemExit, match="2"):
            main(args)
        said = capsys.readouterr().err
        assert "settings cannot be read" in said
        assert "hunter2" not in said
