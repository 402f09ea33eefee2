"""Installs the sandbox's programs from conda-forge, once, or else finds them on PATH."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from steadyroll.sandbox.errors import SandboxError


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    operator: str = "=="

    @property
    def spec(self) -> str:
        return f"{self.name}{self.operator}{self.version}"


PACKAGES = {
    "temporal": Package("temporalio-cli", "1.7.0"),
    "etcd": Package("etcd", "3.4.16", ">="),  # no one version is built for every platform
    "kube-apiserver": Package("kubernetes-server", "1.34.3"),
    "kube-controller-manager": Package("kubernetes-server", "1.34.3"),
    "kubectl": Package("kubernetes-client", "1.34.3"),
    "helm": Package("kubernetes-helm", "4.2.0"),
    "prometheus": Package("prometheus", "2.34", "="),
}
CHANNEL = "conda-forge"

# Written last into a package's folder, so a folder with neither is an interrupted install.
_INSTALLED = ".installed"
_NO_BUILD = ".no-build"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "steadyroll"


async def program(name: str, package: Package | None = None) -> Path:
    """The path of one of `PACKAGES`, or of a program in `package`. Only a machine's first call needs the network."""
    package = package or PACKAGES[name]
    prefix = cache_folder() / f"{package.name}-{package.version}"
    if not _settled(prefix):
        try:
            async with _install_lock():
                if not _settled(prefix):
                    await _install(package, prefix)
        except OSError as error:
            raise SandboxError(f"Cannot install {name}: {error}. Set XDG_CACHE_HOME to a writable folder.") from error
    if (prefix / _INSTALLED).exists():
        return prefix / "bin" / name
    if found := shutil.which(name):
        return Path(found).absolute()
    raise SandboxError(
        f"conda-forge has no build of {package.spec} for this machine, and {name} is not on PATH. "
        f"Install {name} {package.version} and put it on PATH, or delete {prefix} to ask conda-forge again."
    )


def _settled(prefix: Path) -> bool:
    return (prefix / _INSTALLED).exists() or (prefix / _NO_BUILD).exists()


@asynccontextmanager
async def _install_lock() -> AsyncIterator[None]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with (cache_folder() / "install.lock").open("w") as lock:
        while True:  # polled, so that Ctrl-C ends the wait
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(0.1)
        yield


async def _install(package: Package, prefix: Path) -> None:
    # Imported here, since only a machine's first run needs them.
    import rattler
    from rattler import exceptions
    from rich.console import Console

    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir()
    downloads = cache_folder() / "downloads"
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    try:
        with console.status(f"Looking up {package.name} on conda-forge"):
            records = await rattler.solve(
                [CHANNEL],
                [package.spec],
                gateway=rattler.Gateway(cache_dir=downloads / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
        console.print(f"Installing {package.spec} into {prefix}, once")
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=True)
    except exceptions.SolverError:
        (prefix / _NO_BUILD).touch()
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        raise SandboxError(
            f"Cannot install {package.spec} from conda-forge: {error}\nCheck the network and the disk, and try again."
        ) from error
    else:
        (prefix / _INSTALLED).touch()
