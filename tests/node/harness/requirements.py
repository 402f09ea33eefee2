"""What a machine needs to run the node."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from steadyroll.sandbox import SandboxError
from tests.node.harness.machine import IDS, unused_ids

PROGRAMS = {
    **dict.fromkeys(("unshare", "nsenter", "setpriv", "pivot_root"), "util-linux"),
    **{"mount": "mount", "apt-get": "apt", "dpkg-deb": "dpkg", "perl": "perl", "tar": "tar"},
}


def check():
    if problem := _problem():
        raise SandboxError(f"This machine cannot run a real node: {problem}")


def _problem():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return f"it is {platform.system()} on {platform.machine()}. Use Debian or Ubuntu on x86-64, or a VM with it."
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < (5, 11):
        return f"Linux {platform.release()} has no overlay mounts in user namespaces. Use 5.11 or newer."
    if os.geteuid() != 0:
        return "only root can give the node a range of user IDs. Run: sudo make test-node"
    for name, package in PROGRAMS.items():
        if not shutil.which(name):
            return f"{name} is not on PATH. Use Debian or Ubuntu, with the package {package}."
    first = unused_ids()
    ranges = [map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines()]
    if not any(start <= first and first + IDS <= start + count for start, _, count in ranges):
        return "this is a user namespace with too few IDs, as in a rootless container. Run it on the host or in a VM."
    trial = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"]
    done = subprocess.run(trial, capture_output=True, text=True)
    if done.returncode:
        return (
            f"it refuses new namespaces ({done.stderr.strip()}). "
            "Run it outside a container, with the sysctl user.max_user_namespaces above 0."
        )
    return None
