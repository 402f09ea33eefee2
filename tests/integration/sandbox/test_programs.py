"""Installing, against a channel in a local folder."""

import asyncio
import io
import json
import tarfile

import pytest

from steadyroll.sandbox import SandboxError, programs


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """The index of a channel with no packages."""
    index = tmp_path / "channel/noarch/repodata.json"
    index.parent.mkdir(parents=True)
    index.write_text(json.dumps({"packages": {}}))
    monkeypatch.setattr(programs, "CHANNEL", (tmp_path / "channel").as_uri())
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    return index


def publish_helm(index):
    record = {"name": "kubernetes-helm", "version": programs.PACKAGES["helm"].version, "build": "0", "build_number": 0}
    record |= {"subdir": "noarch", "depends": []}
    paths = {"paths_version": 1, "paths": [{"_path": "bin/helm", "path_type": "hardlink"}]}
    files = {"bin/helm": "helm", "info/index.json": json.dumps(record), "info/paths.json": json.dumps(paths)}
    name = f"kubernetes-helm-{record['version']}-0.tar.bz2"
    with tarfile.open(index.with_name(name), "w:bz2") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    index.write_text(json.dumps({"packages": {name: record}}))


async def test_a_program_is_installed_once_and_then_needs_no_channel(channel, capsys):
    publish_helm(channel)
    first, second = await asyncio.gather(programs.program("helm"), programs.program("helm"))
    channel.unlink()
    assert first == second == await programs.program("helm")
    assert first.read_text() == "helm"
    assert capsys.readouterr().err.count("Installing") == 1


async def test_an_interrupted_install_is_done_again(channel):
    publish_helm(channel)
    half = programs.cache_folder() / f"kubernetes-helm-{programs.PACKAGES['helm'].version}/bin/helm"
    half.parent.mkdir(parents=True)
    half.write_text("he")
    assert await programs.program("helm") == half
    assert half.read_text() == "helm"


async def test_with_no_build_a_program_comes_from_path(channel, tmp_path):
    with pytest.raises(SandboxError, match=r"no build of kubernetes-helm.*not on PATH"):
        await programs.program("helm")
    (tmp_path / "helm").touch(mode=0o755)
    assert await programs.program("helm") == tmp_path / "helm"


async def test_a_channel_that_cannot_be_read_is_asked_again(channel):
    channel.unlink()
    with pytest.raises(SandboxError, match="Check the network"):
        await programs.program("helm")
    publish_helm(channel)
    assert (await programs.program("helm")).read_text() == "helm"
