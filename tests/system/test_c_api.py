"""The C API in real processes: the examples of docs/c-api.md, and a crowded file system."""

import re
import subprocess
import sys

import pytest
from harness import LIB, OUT, ROOT, environment

CROWD = """
import ctypes, os, sys

library = ctypes.CDLL(sys.argv[1])
gate, opener = os.pipe()
children = 32
for _ in range(children):
    if os.fork() == 0:
        os.close(opener)
        os.read(gate, 1)
        library.commwatch_init(None)
        os._exit(0)
os.close(opener)
assert all(os.wait()[1] == 0 for _ in range(children))
folder = os.environ["COMMWATCH_RINGS"]
system = os.statvfs(folder)
print(len(os.listdir(folder)), system.f_bavail * system.f_frsize)
"""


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


def test_ranks_that_start_together_leave_a_containers_shared_memory_usable(tmp_path):
    mount = 'mount -t tmpfs -o size=64m rings "$0" && exec "$@"'
    inside = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if subprocess.run([*inside, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a file system")
    output = subprocess.check_output(
        [*inside, sys.executable, "-c", CROWD, LIB / "libcommwatch.so"],
        env=environment(COMMWATCH_RINGS=tmp_path, COMMWATCH_RING_SIZE="16M"),
    )
    rings, free = map(int, output.split())
    # A quarter is left, less the one piece that each may take after its last look.
    assert rings >= 1 and free >= (16 << 20) - 32 * (64 << 10)
