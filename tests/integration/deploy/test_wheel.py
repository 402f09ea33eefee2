"""The wheel takes `workflows`, `activities` and `worker.py` through symlinks, and would lose them without an error."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[3]


def test_the_wheel_holds_every_module_and_data_file_under_one_name(tmp_path):
    # From a copy, so that the build leaves nothing in the checkout.
    source, skipped = tmp_path / "source", shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in ("src", "workflows", "activities"):
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=skipped)
    for file in ("pyproject.toml", "README.md", "LICENSE", "worker.py"):
        shutil.copy(ROOT / file, source)
    package = shutil.copytree(source / "src/steadyroll", tmp_path / "followed/steadyroll")
    expected = {str(each.relative_to(package.parent)) for each in package.rglob("*") if each.is_file()}

    command = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source]
    built = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert built.returncode == 0, built.stdout + built.stderr

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert held == expected
    assert {"steadyroll/worker.py", "steadyroll/workflows/statefulset.py", "steadyroll/py.typed"} <= held
