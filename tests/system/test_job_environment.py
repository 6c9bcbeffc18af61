"""The variables with which `run` and `env` turn the collectors on, and what they leave alone."""

import json
import subprocess
import sys

import pytest
from harness import BIN, LIB, commwatch, environment

PLUGIN = "NCCL_PROFILER_PLUGIN"
OURS = str(LIB.resolve() / "libnccl-profiler-commwatch.so")
BOOT = str(LIB.resolve() / "python/commwatch/_boot")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the job's variables and what `run` said."""
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in PLUGIN, "NCCL_CONF_FILE", "NCCL_NET_PLUGIN", "PYTHONPATH", "RANK":
        monkeypatch.delenv(name, raising=False)

    def start(*flags, **env):
        done = commwatch("run", "--rings", tmp_path, *flags, "--", "env", "-0", env=env)
        return dict(item.split("=", 1) for item in done.stdout.split("\0") if item), done.stderr

    return start


@pytest.mark.parametrize("chosen", [{}, {PLUGIN: ""}, {PLUGIN: "commwatch"}, {PLUGIN: OURS}])
def test_the_plugin_is_named_by_its_whole_path(run, chosen):
    seen, said = run(**chosen)
    assert (seen[PLUGIN], said, "COMMWATCH_NCCL_OFF" in seen) == (OURS, "", False)


@pytest.mark.parametrize(
    ("name", "content", "env", "mention"),
    [
        ("unused", "", {PLUGIN: "inspector"}, "is inspector"),
        ("unused", "", {PLUGIN: "none"}, "is none"),
        (".nccl.conf", f"NCCL_DEBUG=WARN\r\n{PLUGIN}=comma\r\n", {}, "is comma in"),
        (".rccl.conf", f"{PLUGIN}=comma", {}, ".rccl.conf"),
        ("site.conf", f"{PLUGIN}=none\n", {"NCCL_CONF_FILE": "{}/site.conf"}, "site.conf"),
        ("libnccl-profiler.so", "", {"LD_LIBRARY_PATH": "/nowhere:{}"}, "libnccl-profiler.so"),
        (
            "libnccl-net-fast.so",
            "\0ncclNet_v10\0ncclProfiler_v4\0",
            {"LD_LIBRARY_PATH": "{}", "NCCL_NET_PLUGIN": "fast"},
            "libnccl-net-fast.so",
        ),
    ],
)
def test_a_users_plugin_stays_unless_a_flag_says(run, tmp_path, name, content, env, mention):
    (tmp_path / name).write_text(content)
    env = {variable: value.format(tmp_path) for variable, value in env.items()}
    seen, said = run(**env)
    assert seen.get(PLUGIN) == env.get(PLUGIN)
    assert mention in seen["COMMWATCH_NCCL_OFF"]
    assert said.count("\n") == 1 and mention in said and "--nccl replace" in said
    assert run(RANK=1, **env)[1] == ""
    seen, said = run("--nccl", "replace", **env)
    assert (seen[PLUGIN], said) == (OURS, "")


def test_what_is_no_profiler_does_not_keep_ours_out(run, tmp_path):
    (tmp_path / ".nccl.conf").write_text(f"#{PLUGIN}=old\n{PLUGIN}_PATH=x\n")
    (tmp_path / "libnccl-net.so").write_text("\0ncclNet_v10\0")
    assert run(LD_LIBRARY_PATH=tmp_path)[0][PLUGIN] == OURS
    seen, said = run("--nccl", "none")
    assert (PLUGIN in seen, said) == (False, "")


def test_the_python_path_keeps_the_users_and_gains_ours_once(run):
    assert run()[0]["PYTHONPATH"] == BOOT
    assert run(PYTHONPATH="/a:/b")[0]["PYTHONPATH"] == f"{BOOT}:/a:/b"
    assert run(PYTHONPATH=f"{BOOT}:/a")[0]["PYTHONPATH"] == f"{BOOT}:/a"


def test_a_missing_collector_is_a_warning_and_sets_nothing(run, tmp_path):
    seen, said = run("--lib", tmp_path, "--mpi", "none")
    assert not {PLUGIN, "PYTHONPATH"} & set(seen)
    assert "NCCL goes unwatched" in said and "PyTorch goes unwatched" in said


def test_overlap_windows_are_asked_for_by_a_number(run):
    assert "COMMWATCH_OVERLAP_EVERY" not in run()[0]
    assert run("--overlap-every", 20)[0]["COMMWATCH_OVERLAP_EVERY"] == "20"
    for wrong in "-1", "often", "1e3":
        assert wrong in commwatch("run", f"--overlap-every={wrong}", "true", status=2).stderr


def test_a_job_is_named_after_its_script(tmp_path):
    show = ["sh", "-c", "echo $COMMWATCH_JOB # a.py", "--config=b.py"]
    assert commwatch("run", "--rings", tmp_path, *show).stdout == "sh\n"
    assert commwatch("run", "--rings", tmp_path, *show, "src/train.py").stdout == "train.py\n"


def test_env_gives_a_shell_what_run_gives_a_job(run, tmp_path):
    job = "it's $(a) job"
    script = 'eval "$("$0" env --job "$1" --rings "$2")"; exec env -0'
    printed = subprocess.check_output(
        ["sh", "-c", script, BIN / "commwatch", job, tmp_path],
        env=environment(PYTHONPATH="/a"),
        text=True,
    )
    evaluated = dict(item.split("=", 1) for item in printed.split("\0") if item)
    seen, _ = run("--job", job, PYTHONPATH="/a")
    for name in "COMMWATCH_JOB", "COMMWATCH_RINGS", PLUGIN, "PYTHONPATH", "LD_PRELOAD":
        assert evaluated[name] == seen[name]


def test_env_for_a_pod_takes_nothing_from_this_machine():
    here = {PLUGIN: "other", "PYTHONPATH": "/here"}
    done = commwatch("env", "--for", "pod", "--job", 'a: "b"', "--lib", "/opt/cw", env=here)
    values = [line.split(": ", 1)[1] for line in done.stdout.splitlines() if line[0] != "#"]
    assert dict(zip(values[::2], map(json.loads, values[1::2]), strict=True)) == {
        "COMMWATCH_JOB": 'a: "b"',
        PLUGIN: "/opt/cw/libnccl-profiler-commwatch.so",
        "PYTHONPATH": "/opt/cw/python/commwatch/_boot",
    }
    assert done.stderr == ""


OPEN_PRIVATELY = """
import ctypes, sys
handles = set()
for path in sys.argv[1:]:
    init = ctypes.CDLL(path, ctypes.RTLD_LOCAL).commwatch_init
    init.restype = ctypes.c_void_p
    handles.add(init(None))
assert len(handles) == 1 and None not in handles
"""


@pytest.mark.parametrize("order", [1, -1])
def test_libraries_that_are_opened_privately_share_one_ring(tmp_path, order):
    libraries = [LIB / "libcommwatch.so", OURS, LIB / "libcommwatch-mpich.so"][::order]
    env = environment(COMMWATCH_RINGS=tmp_path, COMMWATCH_RING_SIZE="64K")
    subprocess.run([sys.executable, "-c", OPEN_PRIVATELY, *libraries], env=env, check=True)
    assert len(list(tmp_path.glob("*.ring"))) == 1
