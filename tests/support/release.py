"""The last release, which is taken from the git history. It shares today's dependencies, which it allows."""

import subprocess
import sys

from tests.support.worker import ROOT

RELEASE = "d5fb248"


def check_out_release(root):
    """Into an empty folder, which is returned."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    assert archive.returncode == 0, f"This clone lacks the commit {RELEASE}. Run: git fetch --unshallow"
    subprocess.run(["tar", "-x", "-C", root], input=archive.stdout, check=True)
    where = [sys.executable, "-c", "import steadyroll.plan as old; print(old.__file__)"]
    assert subprocess.check_output(where, env=installed(root), text=True).startswith(str(root))
    return root


def installed(root):
    """The environment in which Python imports that checkout."""
    return {"PYTHONPATH": str(root / "src")}
