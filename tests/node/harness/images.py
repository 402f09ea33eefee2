"""Container images, made from local files as archives that containerd and buildah can import."""

import hashlib
import io
import json
import re
import subprocess
import tarfile
from pathlib import Path, PurePosixPath

# Some servers, such as PostgreSQL, refuse to run as root or as a user without a name.
ACCOUNTS = {
    "/etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/tmp:/bin/sh\n",
    "/etc/group": "root:x:0:\napp:x:1000:\n",
}


def write_image(archive, name, layers, *, command=(), env=None):
    """`layers` are the paths of plain tars, lowest first."""
    digests = []
    for layer in layers:
        with layer.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"} | (env or {})
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Cmd": list(command), "Env": [f"{key}={value}" for key, value in env.items()]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
        "history": [{} for _ in digests],
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": [f"{digest}.tar" for digest in digests]}]
    with tarfile.open(archive, "w") as tar:
        _add_text(tar, "manifest.json", json.dumps(manifest))
        _add_text(tar, "config.json", json.dumps(config))
        for layer, digest in zip(layers, digests, strict=True):
            tar.add(layer, f"{digest}.tar")
    archive.chmod(0o644)


def write_layer(layer, *, programs=(), files=None, busybox=None):
    """`Node.make_image` describes the options."""
    files = ACCOUNTS | {f"/usr/local/bin/{Path(program).name}": Path(program) for program in programs} | (files or {})
    for program in programs:
        files |= {place: library for place, library in _libraries(Path(program)).items() if place not in files}
    if busybox:
        files["/busybox"] = busybox
    with tarfile.open(layer, "w") as tar:
        tar.addfile(_entry("tmp", type=tarfile.DIRTYPE, mode=0o1777))
        for place, content in files.items():
            place = str(PurePosixPath(place).relative_to("/"))
            if isinstance(content, str):
                _add_text(tar, place, content)
            else:
                tar.add(content.resolve(), place, filter=_owned_by_root)
        for applet in _output(busybox, "--list").split() if busybox else ():
            tar.addfile(_entry(f"bin/{applet}", type=tarfile.SYMTYPE, linkname="/busybox"))


def _libraries(program):
    """Where the loader will look for each library of a program that is moved to /usr/local/bin."""
    found = {}
    for name, path in re.findall(r"(?m)^\s*(?:(\S+) => )?(/\S+) \(", _output("ldd", program.resolve())):
        found[name if name.startswith("/") else f"/usr/lib/{name}" if name else path] = Path(path)
    return found


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


def _entry(name, **fields):
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry


def _add_text(tar, name, text):
    data = text.encode()
    tar.addfile(_entry(name, size=len(data), mode=0o755 if text.startswith("#!") else 0o644), io.BytesIO(data))


def _owned_by_root(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    return entry
