"""The examples of docs/c-api.md, as they are written there."""

import re
import subprocess
import sys

import pytest
from harness import LIB, OUT, ROOT


def example(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/c-api.md").read_text(), re.S)[1]


def build_c(folder):
    program = folder / "example"
    flags = ["-Wall", "-Werror", f"-I{OUT}/include", f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-lcommwatch"]
    source = example("c").encode()
    subprocess.run(["cc", "-xc", "-", "-o", program, *flags], input=source, check=True)
    return [program]


def build_python(_):
    return [sys.executable, "-c", example("python")]


@pytest.mark.parametrize("build", [build_c, build_python])
def test_example(local, tmp_path, build):
    env = {"RANK": 0, "WORLD_SIZE": 1, "LD_LIBRARY_PATH": LIB}
    local.run("run", "--job", "example", "--", *build(tmp_path), env=env)
    job = local.job("example")
    assert (job["state"], job["ops"], job["dropped"]) == ("finished", 10, 0)
    ops = local.view("ops", "example")
    assert sorted((op["group"], op["op"], op["step"], op["seq"], op["bytes"]) for op in ops) == [
        ("dp-0", "all_reduce", step, step, 4096) for step in range(10)
    ]
