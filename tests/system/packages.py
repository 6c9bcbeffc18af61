"""Builds the Debian package, and installs it on a host of its own."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import OUT, ROOT, environment

SPACES = ["unshare", "--mount", "--net", "--uts", "--pid", "--fork", "--kill-child"]
CANNOT_BE_TRIED = 77


def run(*command, env=None, **options):
    """What a command prints. It must succeed."""
    done = subprocess.run(
        list(map(str, command)),
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        timeout=900,
        **options,
    )
    if done.returncode == CANNOT_BE_TRIED:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def build_deb(folder):
    need("dh")
    quickly = {"DPKG_DEB_COMPRESSOR_LEVEL": 1}
    return Path(run(ROOT / "deploy/package/deb.sh", OUT, folder, env=quickly).strip())


def jobs_on_a_host(deb, scratch, scenario, **files):
    """The rows of `jobs` after a shell script, which finds `files` in /tmp. See installed.sh."""
    if os.geteuid() or subprocess.run([*SPACES, "true"]).returncode:
        pytest.skip("it needs root, and namespaces")
    (scratch / "files").mkdir()
    (scratch / "files/scenario").write_text(scenario)
    for name, path in (files | {"commwatch.deb": deb}).items():
        (scratch / "files" / name).symlink_to(path)
    return json.loads(run(*SPACES, ROOT / "tests/system/installed.sh", scratch, ROOT))
