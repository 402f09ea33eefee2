"""What commands say of a rollout, with no server."""

from datetime import UTC, datetime
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from steadyroll.cli import steering
from steadyroll.cli.app import main
from steadyroll.cli.options import Place
from steadyroll.client import InputError, Phase, Progress, Target
from steadyroll.model.progress import MaintenanceProgress

PLACE = Place(namespace="shop")


@pytest.fixture
def ended(monkeypatch):
    """A set's closed rollout, beside the open one of a group that holds only zone-a."""
    rollout = AsyncMock(target=Target(namespace="shop", kind="statefulset", name="zone-a"), closed_at=datetime.now(UTC))
    rollout.progress.return_value = Progress(phase=Phase.COMPLETED, reason="Completed", message="Done.")
    group = AsyncMock(target=Target(namespace="shop", kind="group", name="zones"))
    group.progress.return_value = SimpleNamespace(phase=Phase.ROLLING, sets=[SimpleNamespace(name="zone-a")])
    rollouts = AsyncMock(**{"find.return_value": rollout, "list.return_value": [group]})
    monkeypatch.setattr(steering, "connect", AsyncMock(return_value=rollouts))
    return rollout


async def test_a_set_that_its_group_is_rolling_is_not_called_ended(ended):
    with pytest.raises(InputError, match="name group/zones instead"):
        await steering.pause("sts/zone-a", PLACE, "")
    with pytest.raises(InputError, match="name group/zones instead"):
        await steering.cancel("sts/zone-a", PLACE)


@pytest.mark.parametrize(("name", "points"), [("zone-a", True), ("cache", False)])
async def test_status_points_to_the_group_of_its_own_set_only(ended, capsys, name, points):
    await steering.status(f"sts/{name}", PLACE, watch=False, strict=False, output="json")
    assert ("steadyroll status group/zones -n shop" in capsys.readouterr().err) == points


@pytest.mark.parametrize(
    ("marked", "skipped", "late"),
    [(["zone-a-1"], ["zone-a-1"], False), (["zone-a-1"], [], True), ([], [], False)],
    ids=["in time", "too late", "the cluster cannot be read"],
)
async def test_a_pod_is_called_replaced_only_if_the_rollout_has_seen_it(ended, capsys, marked, skipped, late):
    ended.closed_at, maintenance = None, [MaintenanceProgress(pods=marked, source="rollout")]
    progress = Progress(phase=Phase.BLOCKED, reason="", message="", maintenance=maintenance, skipped=skipped)
    ended.add_maintenance.return_value = progress
    await steering.add_maintenance("sts/zone-a", ["1"], PLACE, None, "")
    assert ("Already replaced" in capsys.readouterr().err) == late


def test_a_broken_profile_is_not_quoted(tmp_path, monkeypatch, capsys):
    (tmp_path / "temporal.toml").write_text('[profile.default]\napi_key = "hunter2\n')
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    monkeypatch.setattr("steadyroll.ops.logs.configure_logs", lambda as_json: None)
    for args in (["list", "-A"], ["worker", "--local", f"--kubeconfig={tmp_path}/none"]):
        with pytest.raises(SystemExit, match="2"):
            main(args)
        said = capsys.readouterr().err
        assert "settings cannot be read" in said
        assert "hunter2" not in said
