"""Finds and merges kubeconfigs as kubectl does. It imports little, since every command asks it for the namespace."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from steadyroll.model.base import InputError, quoted, suggestion
from steadyroll.model.documents import LimitError, decode

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
DEFAULT_PATH = "~/.kube/config"

_LARGEST = 16 * 2**20


@dataclass(frozen=True)
class Entry:
    """A cluster, user or context. Its relative paths start at `folder`."""

    fields: dict[str, Any] = field(repr=False)
    folder: Path
    # Then it would pass for an empty one, and so for an anonymous user.
    misspelt: bool = False


@dataclass
class Kubeconfig:
    current_context: str = ""
    # By kind and name, such as ("user", "admin").
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)

    def entry(self, kind: str, name: str) -> Entry:
        if (kind, name) not in self.entries:
            known = [other for of_kind, other in self.entries if of_kind == kind]
            way = f"; {suggestion(name, known)[:200]}" if known else ""
            raise InputError(f"it has no {kind} {quoted(name)}{way}")
        if self.entries[kind, name].misspelt:
            raise InputError(f"the {kind} {quoted(name)} is not under the key {kind}")
        return self.entries[kind, name]


class UnusableFile(InputError):
    """The message quotes nothing of the file, which holds credentials."""

    def __init__(self, path: str, why: str = "it is no kubeconfig") -> None:
        super().__init__(why)
        self.path = path


def named_paths(flag: str | None) -> str | None:
    return flag or os.environ.get("KUBECONFIG") or None


def files_of(paths: str) -> list[Path]:
    # `Path.expanduser` raises for a user without a home, as in a pod.
    return [Path(os.path.expanduser(each)) for each in paths.split(os.pathsep) if each]


def in_a_pod() -> bool:
    located = os.environ.get("KUBERNETES_SERVICE_HOST") and os.environ.get("KUBERNETES_SERVICE_PORT")
    return bool(located) and os.path.isfile(SERVICE_ACCOUNT / "token")


def read_kubeconfig(paths: str, *, must_exist: bool = False) -> Kubeconfig:
    """The first file to give a name or a current context wins. Raises `UnusableFile`."""
    merged = Kubeconfig()
    for file in files_of(paths):
        try:
            _merge(merged, _document(file), file.absolute().parent)
        except OSError as error:
            if must_exist or not isinstance(error, FileNotFoundError):
                raise UnusableFile(str(file), f"it cannot be read ({error.strerror})") from None
        except LimitError as error:
            raise UnusableFile(str(file), str(error)) from None
        except (InputError, AttributeError, LookupError, TypeError):
            raise UnusableFile(str(file)) from None
    return merged


def _document(file: Path) -> Any:
    with file.open("rb") as stream:
        text = stream.read(_LARGEST + 1)
    if len(text) > _LARGEST:
        raise LimitError(f"it is larger than {_LARGEST // 2**20} MiB")
    return decode(text, unique_keys=False) or {}


def _merge(merged: Kubeconfig, document: Any, folder: Path) -> None:
    merged.current_context = merged.current_context or str(document.get("current-context") or "")
    for kind in ("cluster", "user", "context"):
        for each in document.get(f"{kind}s") or ():
            entry = Entry({**(each.get(kind) or {})}, folder, misspelt=kind not in each and len(each) > 1)
            merged.entries.setdefault((kind, str(each["name"])), entry)


def default_namespace(flag: str | None, context: str | None) -> str:
    """The context's own. Without one, kubectl takes its pod's, even for another cluster."""
    config = read_kubeconfig(named_paths(flag) or DEFAULT_PATH, must_exist=bool(flag))
    if (name := context or config.current_context) and (own := config.entry("context", name).fields.get("namespace")):
        return str(own)
    if in_a_pod():
        with suppress(OSError):
            return os.environ.get("POD_NAMESPACE") or (SERVICE_ACCOUNT / "namespace").read_text().strip() or "default"
    return "default"
