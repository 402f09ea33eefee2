"""File systems made of Debian's packages. They are unpacked into the cache: the host gets no package or service."""

import hashlib
import os
import shutil

from steadyroll.sandbox.process import temporary_folder
from steadyroll.sandbox.programs import cache_folder
from tests.node.harness.commands import run

RELEASE = "bookworm"


def node_cache():
    folder = cache_folder() / "node"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def keep(made, path):
    """Move a file into the cache. An interrupted move leaves nothing under the final name."""
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        shutil.move(made, partial)
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)


async def debian_tar(*packages):
    """A tar of these packages and of what they depend on. Only a machine's first call needs the network."""
    key = hashlib.sha256(" ".join([RELEASE, *sorted(packages)]).encode()).hexdigest()[:12]
    tar = node_cache() / f"debian-{key}.tar"
    if tar.exists():
        return tar
    print(f"Unpacking Debian's {', '.join(packages)} into {tar}, once", flush=True)
    tools = await _bootstrap_tools()
    with temporary_folder() as folder:
        await run(
            f"download Debian's {', '.join(packages)}",
            *("perl", tools / "usr/bin/mmdebstrap", "--mode=root", "--variant=extract"),
            *(f"--keyring={tools}/usr/share/keyrings", '--aptopt=APT::Sandbox::User "root"'),
            *(f"--include={','.join(packages)}", RELEASE, folder / "root.tar"),
            env=os.environ | {"TMPDIR": str(folder)},
        )
        keep(folder / "root.tar", tar)
    return tar


async def _bootstrap_tools():
    """mmdebstrap and Debian's keys, from the host's own package sources."""
    tools = node_cache() / "mmdebstrap"
    if not (tools / ".unpacked").exists():
        with temporary_folder() as folder:
            (folder / "lists/partial").mkdir(parents=True)
            options = (f"Dir::State::Lists={folder}/lists", f"Dir::Cache={folder}", "APT::Sandbox::User=root")
            apt = ("apt-get", "-qq", *(f"--option={option}" for option in options))
            await run("read the package lists", *apt, "update")
            await run("download mmdebstrap", *apt, "download", "mmdebstrap", "debian-archive-keyring", cwd=folder)
            for package in folder.glob("*.deb"):
                await run(f"unpack {package.name}", "dpkg-deb", "--extract", package, tools)
        (tools / ".unpacked").touch()
    return tools
