"""The collectors as released, at work under the loader and C library of RHEL 8."""

import json
import subprocess
import time
from pathlib import Path

import pytest
from harness import LIB, MPIRUN, ROOT, wait_for

pytestmark = pytest.mark.heavy
HERE = Path(__file__).parent


class System:
    """A glibc from conda-forge, and the programs installed beside it."""

    def __init__(self, version):
        self.prefix = ROOT / f".venv/glibc-{version}"
        if not (self.prefix / "installed").exists():
            pytest.skip(f"glibc {version} is not installed; './run heavy' does that")
        self.root = self.prefix / "x86_64-conda-linux-gnu/sysroot"
        self.loader = self.root / "lib64/ld-linux-x86-64.so.2"
        self.path = f"{self.root}/lib64:{self.prefix}/lib"
        self.python = [self.loader, "--library-path", self.path, self.prefix / "bin/python3", "-B"]

    def compile(self, output, *arguments):
        linking = f"-Wl,--dynamic-linker={self.loader},--disable-new-dtags,-rpath={self.path}"
        folders = [f"--sysroot={self.root}", f"-B{self.root}/usr/lib64", f"-L{self.root}/usr/lib64"]
        folders += [f"-I{ROOT}", f"-I{self.prefix}/include", f"-L{self.prefix}/lib"]
        command = ["gcc", "-D_GNU_SOURCE", *folders, linking, "-o", output, *arguments]
        subprocess.run(command, check=True)
        return output


@pytest.fixture
def old():
    return System("2.28")


@pytest.fixture
def watch(cluster):
    """Runs a command as a job, and returns its `op` records once it has finished under 2.28."""
    aggregator = cluster.aggregator()
    rings, client = cluster.agent(aggregator.address).rings, aggregator.client

    def run(*command, **env):
        job = cluster.start(*command, env={"COMMWATCH_RINGS": rings, "COMMWATCH_JOB": "old"} | env)
        assert job.popen.wait(timeout=120) == 0, job.output()
        wait_for(lambda: (client.job("old") or {}).get("state") == "finished", "the job's end")
        lines = [json.loads(line) for line in client.run("export", "old").stdout.splitlines()]
        assert {line["versions"]["glibc"] for line in lines if "versions" in line} == {"2.28"}
        return [line for line in lines if line["type"] == "op"]

    return run


@pytest.mark.parametrize("library", sorted(path.name for path in LIB.glob("*.so")))
def test_every_symbol_of_a_collector_is_there(old, library):
    code = f"import ctypes, os; ctypes.CDLL('{LIB / library}', os.RTLD_NOW)"
    code += "; print(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert subprocess.check_output([*old.python, "-c", code], text=True) == "glibc 2.28\n"


def test_a_joined_mpi_job_is_recorded(old, watch, tmp_path):
    source = ROOT / "tests/agent/collectors/train.c"
    train = old.compile(tmp_path / "train", source, "-lmpi", "-lm")
    preload = f"LD_PRELOAD={LIB}/libcommwatch-join.so"
    ops = watch(*MPIRUN["mpich"], "-np", 2, "env", preload, train, "--steps", 5)
    # Two ranks, five steps, and thirteen all-reduces in a step.
    assert sum(op["op"] == "all_reduce" and "step" in op for op in ops) == 2 * 5 * 13


def test_the_nccl_plugin_records(old, watch, tmp_path):
    out, sources = tmp_path / "out", ROOT / "tests/agent/collectors/nccl"
    (out / "test").mkdir(parents=True)
    (out / "lib").symlink_to(LIB)
    files = sources / "host.c", sources / "virtual_time.c"
    host = old.compile(out / "test/libnccl-host.so", "-shared", "-fPIC", *files, "-ldl", "-pthread")
    plan = {"begin_ns": time.monotonic_ns() - 10**9, "ranks": 2, "steps": 5}
    command = (*old.python, HERE / "nccl_job.py", json.dumps(plan))
    both = 'for rank in 0 1; do RANK=$rank LD_PRELOAD=$0 "$@" & done; wait'
    ops = watch("sh", "-c", both, host, *command, COMMWATCH_OUT=out, WORLD_SIZE=2)
    assert sum(op["op"] == "all_reduce" for op in ops) == 2 * 5 * 2


def test_a_joined_container_with_an_older_glibc_runs_unwatched(tmp_path):
    (tmp_path / "env.c").write_text(
        "#include <stdio.h>\n#include <unistd.h>\n"
        "int main(void) { for (char **at = environ; *at; at++) puts(*at); }"
    )
    program = System("2.17").compile(tmp_path / "env", tmp_path / "env.c")
    env = {"LD_PRELOAD": f"{LIB}/libcommwatch-join.so", "LD_BIND_NOW": "1", "PMI_RANK": "0"}
    done = subprocess.run([program], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split() == [f"{name}={value}" for name, value in env.items()]
