"""Builds deploy/Dockerfile, unchanged, with buildah. Debian's Python stands in for its base, so nothing is pulled."""

import hashlib
import os
import re
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

from steadyroll.sandbox import SandboxError
from tests.node.harness.debian import debian_tar, keep, node_cache
from tests.node.harness.images import write_image
from tests.node.harness.machine import Machine
from tests.support.worker import ROOT

IMAGE = "localhost/steadyroll:built"
BASE = "python:3.11-slim"
BASE_PACKAGES = ("base-files", "dash", "coreutils", "netbase", "tzdata", "python3-venv", "python-is-python3")
DOCKERFILE = "deploy/Dockerfile"


def archive():
    """This checkout's last build."""
    return node_cache() / f"steadyroll-{hashlib.sha256(bytes(ROOT)).hexdigest()[:12]}.tar"


async def build():
    """Build it again, which needs the network, if a file that goes into it has changed."""
    text = (ROOT / DOCKERFILE).read_text()
    if set(re.findall(r"(?m)^FROM (\S+)", text)) != {BASE}:
        raise SandboxError(f"{DOCKERFILE} has another base than {BASE}. Give it a stand-in in {__file__}.")
    base = await debian_tar(*BASE_PACKAGES)
    fingerprint, built_from = _fingerprint(text, base), archive().with_suffix(".sources")
    if archive().exists() and built_from.exists() and built_from.read_text() == fingerprint:
        return
    print(f"Building {DOCKERFILE}", flush=True)
    built_from.unlink(missing_ok=True)
    async with Machine.start(own_network=False) as machine:
        keep(await _build_in(machine, base), archive())
    built_from.write_text(fingerprint)


async def _build_in(machine, base):
    write_image(machine.path("/base.tar"), BASE, [base])
    skipped = shutil.ignore_patterns(".git", ".venv", ".*_cache", ".hypothesis")
    shutil.copytree(ROOT, machine.path("/checkout"), symlinks=True, ignore=skipped)
    await machine.hand_over("/checkout")
    for name in ("/etc/resolv.conf", "/etc/hosts"):
        machine.write(name, Path(name).read_bytes())
    machine.write("/etc/containers/policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}')
    settings, authorities = _pip_settings()
    env = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}

    async def buildah(*args):
        await machine.run(f"build {DOCKERFILE}", "buildah", "--storage-driver=vfs", *args, env=env)

    await buildah("pull", "docker-archive:/base.tar")
    await buildah(
        *("build", "--isolation=chroot", "--pull-never", f"--tag={IMAGE}", f"--file=/checkout/{DOCKERFILE}"),
        f"--ignorefile=/checkout/{DOCKERFILE}.dockerignore",
        f"--volume={machine.write('/pip.conf', settings)}:/etc/pip.conf:ro",
        f"--volume={machine.write('/authorities.pem', authorities)}:/etc/ssl/certs/ca-certificates.crt:ro",
        "/checkout",
    )
    await buildah("push", IMAGE, f"docker-archive:/image.tar:{IMAGE}")
    return machine.path("/image.tar")


def _pip_settings():
    """The host's package index, and the authorities that the host's pip trusts."""
    listed = subprocess.run([sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True).stdout
    found = dict(re.findall(r"(?m)^(?:global|install|:env:)\.([\w-]+)='(.*)'$", listed))
    names = ("index-url", "extra-index-url", "trusted-host", "proxy", "default-timeout")
    lines = [f"{name} = {found[name]}".replace(r"\n", " ") for name in names if name in found]
    authorities = found.get("cert") or ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt"
    return "\n".join(["[global]", *lines, ""]), Path(authorities).read_bytes()


def _fingerprint(dockerfile, base):
    digest = hashlib.sha256(f"{dockerfile}{base.name}".encode())
    copied = [ROOT / name for line in re.findall(r"(?m)^COPY (?!--from)(.*) \S+$", dockerfile) for name in line.split()]
    for source in [*copied, ROOT / f"{DOCKERFILE}.dockerignore", Path(__file__)]:
        for file in sorted([source, *source.rglob("*")]):
            if file.is_file() and not re.search(r"__pycache__|\.egg-info", str(file.relative_to(ROOT))):
                digest.update(f"{file.relative_to(ROOT)}\0".encode() + file.read_bytes())
    return digest.hexdigest()[:12]
