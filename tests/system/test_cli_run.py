"""`commwatch run`: the job must not notice it, and its records must arrive."""

import os
import pty
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, LIB, Client, commwatch, environment, wait_for

JOB = [sys.executable, Path(__file__).with_name("api_job.py")]

# Says which signals come, in order, until SIGUSR2.
LISTENER = """
import signal as s
heard = {s.SIGINT, s.SIGTERM, s.SIGHUP, s.SIGUSR1, s.SIGUSR2}
s.pthread_sigmask(s.SIG_BLOCK, heard)
print("ready", flush=True)
while (number := s.sigwait(heard)) != s.SIGUSR2:
    print(number.name, flush=True)
raise SystemExit(7)
"""


@pytest.fixture(autouse=True)
def spools(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/commwatch/spool"


def start_run(client, *args, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
    command = [BIN / "commwatch", "run", *client.where, *args]
    return subprocess.Popen(command, env=environment(), text=True, bufsize=1, **pipes)


def ops_of(client, job):
    return (client.job(job) or {}).get("ops")


def last_command(stderr):
    """The arguments of the command that the last message tells the user to type."""
    return shlex.split(stderr.splitlines()[-1].split(": commwatch ")[-1])


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -KILL $$"], 128 + signal.SIGKILL),
        (["no-such-program"], 127),
        (["/dev/null"], 126),
    ],
)
def test_the_exit_status_is_the_jobs(local, spools, command, status):
    local.run("run", "--", *command, status=status)
    assert not list(spools.glob("*"))


def test_the_job_inherits_what_it_would_have_without_us(local):
    def unusual_signals():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})

    for probe in (
        ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["cat", "-", "/proc/self/limits"],
    ):
        options = {"input": "its input\n", "preexec_fn": unusual_signals}
        alone = subprocess.check_output(probe, text=True, **options)
        assert local.run("run", "--", *probe, **options).stdout == alone


def test_the_environment_adds_to_the_users(local, tmp_path):
    def variables(*args, **env):
        done = local.run("run", *args, "/usr/bin/env", "-0", env=env, cwd=tmp_path)
        return dict(line.split("=", 1) for line in done.stdout.split("\0")[:-1])

    openmpi, mpich = (LIB.resolve() / f"libcommwatch-{mpi}.so" for mpi in ("openmpi", "mpich"))
    seen = variables("--rings", "rings", LD_PRELOAD="libm.so.6", LD_LIBRARY_PATH="/opt/lib")
    assert seen["LD_PRELOAD"] == f"libm.so.6:{openmpi}:{mpich}"
    assert seen["LD_LIBRARY_PATH"] == f"/opt/lib:{LIB.resolve()}"
    assert {name: value for name, value in seen.items() if name.startswith("COMMWATCH_")} == {
        "COMMWATCH_JOB": "env",
        "COMMWATCH_RINGS": str(tmp_path / "rings"),
    }
    assert not (tmp_path / "store").exists()

    seen = variables("--mpi", "mpich", COMMWATCH_JOB="named")
    assert (seen["LD_PRELOAD"], seen["COMMWATCH_JOB"]) == (str(mpich), "named")
    assert not Path(seen["COMMWATCH_RINGS"]).exists()
    assert "LD_PRELOAD" not in variables(COMMWATCH_DISABLE=1)


def test_collectors_are_found_through_a_link_and_in_a_folder_with_spaces(tmp_path):
    link, moved = tmp_path / "linked", shutil.copytree(LIB, tmp_path / "my lib")
    link.symlink_to(BIN / "commwatch")
    for env, folder in [({}, LIB.resolve()), ({"COMMWATCH_LIB": moved}, moved)]:
        command = [link, "run", "--rings", tmp_path, "cat", "/proc/self/maps"]
        maps = subprocess.check_output(command, env=environment(**env), text=True)
        assert f"{folder}/libcommwatch-openmpi.so" in maps


def test_signals_reach_the_job(local):
    with start_run(local, sys.executable, "-c", LISTENER) as run:
        assert run.stdout.readline() == "ready\n"
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            run.send_signal(number)
            assert run.stdout.readline() == f"{number.name}\n"
        run.send_signal(signal.SIGUSR2)
        assert run.wait(timeout=60) == 7


def test_ctrl_c_arrives_once(tmp_path):
    keyboard, terminal = pty.openpty()

    def take_terminal():
        os.close(os.open(os.ttyname(terminal), os.O_RDWR))

    options = {"stdin": terminal, "start_new_session": True, "preexec_fn": take_terminal}
    with start_run(Client("--rings", tmp_path), sys.executable, "-c", LISTENER, **options) as run:
        assert run.stdout.readline() == "ready\n"
        # Held back until the job has had the terminal's signal, so that two could not merge.
        run.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, run.pid, os.WSTOPPED)
        os.write(keyboard, b"\x03")
        assert run.stdout.readline() == "SIGINT\n"
        run.send_signal(signal.SIGCONT)
        run.send_signal(signal.SIGTERM)
        assert run.stdout.readline() == "SIGTERM\n"
        run.send_signal(signal.SIGUSR2)
        assert (run.stdout.read(), run.wait(timeout=60)) == ("", 7)
    os.close(keyboard)
    os.close(terminal)


def test_a_run_can_be_queried_live_and_says_how_afterwards(local):
    with start_run(local, "--job", "my job", *JOB) as run:
        run.stdin.write("\n")
        wait_for(lambda: ops_of(local, "my job") == 10, "the first operations")
        _, stderr = run.communicate("\n", timeout=60)
    assert (run.returncode, stderr.count("\n")) == (0, 1)
    assert commwatch(*last_command(stderr)).stdout.startswith("VERDICT")
    assert ops_of(local, "my job") == 20
    assert "nothing was recorded" in local.run("run", "true").stderr


def test_runs_hand_the_store_on(local):
    runs = []
    for index in range(3):
        runs.append(start_run(local, "--job", f"job-{index}", *JOB))
        runs[-1].stdin.write("\n")
        wait_for(lambda index=index: ops_of(local, f"job-{index}"), "the job")
    for run in runs:
        _, stderr = run.communicate("\n\n", timeout=60)
        assert (run.returncode, "warning" in stderr) == (0, False), stderr
    assert [row["ops"] for row in local.view("jobs")] == [30] * 3


def test_rings_are_left_to_the_named_agent(cluster):
    server = cluster.aggregator()
    rings = cluster.agent(server.address).rings
    assert commwatch("run", "--job=j", "--rings", rings, *JOB, input="\n").stderr == ""
    wait_for(lambda: ops_of(server.client, "j") == 10, "the agent to deliver")


@pytest.mark.parametrize("flag", ["--server", "--data"])
def test_undelivered_records_are_kept_and_the_job_is_unharmed(local, spools, flag):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unheard.getsockname()[1]}" if flag == "--server" else "/dev/null/store"
        done = commwatch("run", "--job=j", flag, place, *JOB, input="\n\n")
    deliver, rings, *where = last_command(done.stderr)
    assert (deliver, where) == ("deliver", [flag, place])
    local.run("deliver", rings)
    assert ops_of(local, "j") == 20
    assert not Path(rings).exists()
    assert not list(spools.iterdir())
    assert "nothing is kept" in local.run("deliver", rings, status=1).stderr
