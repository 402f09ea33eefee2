"""`make image-steps` follows the Dockerfile's steps in an empty folder and a clean environment, with no container.

It finds a file that is not copied, a package that is missing, or an entry point that does not start. It builds no
image, and needs the package index.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from steadyroll.sandbox.process import temporary_folder
from tests.support.worker import ROOT

PREFIX = "/opt/steadyroll"


def follow(folder):
    """Returns the entry point. What the last stage does not copy is gone by then."""
    source, python = folder / "source", Path(sys.base_prefix, "bin/python3")
    ignored = shutil.ignore_patterns("__pycache__", "*.egg-info")
    env = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "VIRTUAL_ENV"))}
    settings = {}
    for line in (ROOT / "deploy/Dockerfile").read_text().replace(PREFIX, f"{folder}{PREFIX}").splitlines():
        match line.split():
            case [] | ["#", *_] | ["FROM", *_]:
                pass
            case ["WORKDIR", "/source"]:
                source.mkdir()
            case ["COPY", "--from=build", origin, destination] if origin == destination == f"{folder}{PREFIX}":
                shutil.rmtree(source)
            case ["COPY", *files, "./"]:
                for file in files:
                    shutil.copy(ROOT / file, source)
            case ["COPY", origin, destination]:
                shutil.copytree(ROOT / origin, source / destination, symlinks=True, ignore=ignored)
            case ["RUN", program, *args]:
                print(line, flush=True)
                command = [python if program == "python" else program, *args]
                subprocess.run(command, cwd=source, env=env, check=True, stdout=subprocess.DEVNULL)
            case ["ENV" | "USER" | "ENTRYPOINT" | "CMD" as instruction, value]:
                settings[instruction] = value
            case _:
                sys.exit(f"tests/integration/deploy/image.py cannot follow: {line}")
    assert int(settings["USER"].partition(":")[0]) != 0
    path = settings["ENV"].removeprefix("PATH=").replace("$PATH", os.defpath)
    return json.loads(settings["ENTRYPOINT"]) + json.loads(settings["CMD"]), {"PATH": path, "HOME": str(folder)}


if __name__ == "__main__":
    with temporary_folder() as folder:
        command, env = follow(folder)
        # By the time that it misses its kubeconfig, the worker has imported all that it uses.
        done = subprocess.run([*command, "--kubeconfig=none"], cwd=folder, env=env, capture_output=True, text=True)
        assert (done.returncode, "Cannot use none" in done.stderr) == (5, True), done.stderr
        size = sum(path.lstat().st_size for path in folder.rglob("*")) / 2**20
        print(f"The steps work, and add {size:.0f} MiB to the base image. No image was built.")
