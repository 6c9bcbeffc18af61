"""What a joined pod's init container leaves, and what that does to the processes of a container."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import LIB, MPIRUN, ROOT, TEST, environment, wait_for

PLUGIN = "NCCL_PROFILER_PLUGIN"


class Pod:
    """The init container's work in a folder. LD_PRELOAD stands in for /etc/ld.so.preload."""

    def __init__(self, folder, labels=None, source=LIB, **env):
        self.lib, self.rings = folder / "lib", folder / "rings"
        self.join = self.lib / "libcommwatch-join.so"
        self.boot = f"{self.lib}/python/commwatch/_boot"
        for name in "lib", "pod":
            (folder / name).mkdir(exist_ok=True)
        lines = [f'{key}="{value}"' for key, value in (labels or {}).items()]
        (folder / "pod/labels").write_text("\n".join(lines))
        names = {"POD_NAME": "llama-3", "POD_NAMESPACE": "team", "NODE_NAME": "gpu-7"}
        self.init = subprocess.run(
            [ROOT / "deploy/image/copy-collectors.sh", source, folder],
            env=environment(**names, **env),
            capture_output=True,
            text=True,
        )

    def variables(self, *wrapper, **env):
        done = subprocess.run(
            [*wrapper, shutil.which("env"), "-0"],
            env={"LD_PRELOAD": str(self.join)} | env,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return dict(item.split("=", 1) for item in done.stdout.split("\0") if item)


@pytest.fixture(scope="module")
def pod(tmp_path_factory):
    return Pod(tmp_path_factory.mktemp("pod"), {"commwatch/job": "llama"})


@pytest.mark.parametrize(
    ("labels", "job"),
    [
        ({}, "llama-3"),
        ({"apps.kubernetes.io/pod-index": 3}, "llama"),
        ({"batch.kubernetes.io/job-name": "a", "commwatch/job": ""}, "a"),
        (
            {"batch.kubernetes.io/job-name": "a-launcher", "training.kubeflow.org/job-name": "a"},
            "a",
        ),
        ({"batch.kubernetes.io/job-name": "a-w-0", "jobset.sigs.k8s.io/jobset-name": "a"}, "a"),
        (
            {"training.kubeflow.org/job-name": "a", "commwatch/job": "b", "x-commwatch/job": "c"},
            "b",
        ),
    ],
)
def test_the_job_is_named_after_what_owns_the_pod(tmp_path, labels, job):
    assert Pod(tmp_path, labels).variables()["COMMWATCH_JOB"] == job


def test_a_launcher_may_name_the_job_but_not_the_node(pod):
    seen = pod.variables(COMMWATCH_JOB="mine", COMMWATCH_NODE="launchers", COMMWATCH_POD="its")
    names = [seen[f"COMMWATCH_{name}"] for name in ("JOB", "NAMESPACE", "POD", "NODE")]
    assert names == ["mine", "team", "llama-3", "gpu-7"]


def test_an_init_container_that_fails_leaves_the_pod_alone(tmp_path):
    pod = Pod(tmp_path, source=tmp_path / "missing", ALSO_PRELOAD="/lib/theirs.so")
    assert pod.init.returncode == 0 and "unwatched" in pod.init.stderr
    assert (pod.lib / "ld.so.preload").read_text().split() == ["/lib/theirs.so"]


def test_an_init_container_may_run_twice(tmp_path):
    Pod(tmp_path)
    pod = Pod(tmp_path)
    assert (pod.lib / "ld.so.preload").read_text().split() == [str(pod.join)]


@pytest.mark.parametrize("wrapper", [[], ["/bin/bash", "-c", '"$0" "$@"; true']])
def test_the_python_path_is_kept(pod, wrapper):
    assert pod.variables(*wrapper)["PYTHONPATH"] == pod.boot
    assert pod.variables(*wrapper, PYTHONPATH="/a:/b")["PYTHONPATH"] == f"{pod.boot}:/a:/b"


def test_a_path_that_a_script_sets_is_kept_with_its_sitecustomize(pod, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('theirs')")
    code = "import sys; print('commwatch._waiting' in sys.modules)"
    script = f'PYTHONPATH={tmp_path}:$PYTHONPATH {sys.executable} -c "{code}"'
    said = subprocess.check_output(["sh", "-c", script], env={"LD_PRELOAD": pod.join}, text=True)
    assert said.split() == ["theirs", "True"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("before", [None, "/a", ":/a:"])
def test_a_script_sees_the_variables_as_the_user_left_them(pod, shell, before):
    script = f'echo "${{PYTHONPATH-default}} ${{{PLUGIN}-default}}"'
    env = {"LD_PRELOAD": pod.join} | ({"PYTHONPATH": before} if before else {})
    said = subprocess.check_output(["/usr/bin/env", shell, "-c", script], env=env, text=True)
    assert said.split() == [before or "default", "default"]


def test_nccls_settings_are_not_taken_out_of_a_pipe(pod):
    env = {"LD_PRELOAD": pod.join, "NCCL_CONF_FILE": "/dev/stdin"}
    assert subprocess.check_output(["cat"], input="A=1\n", env=env, text=True) == "A=1\n"


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    """Prints how many CPUs OpenMP has and whether an MPI collector is loaded. A library of it
    prints `loaded`."""
    folder = tmp_path_factory.mktemp("hybrid")
    (folder / "banner.c").write_text(
        "#include <stdio.h>\n"
        '__attribute__((constructor)) static void greet(void) { dprintf(1, "loaded "); }'
    )
    (folder / "main.c").write_text(
        "#include <omp.h>\n#include <stdio.h>\nint MPI_Init(void) __attribute__((weak));\n"
        'int main(void) { printf("%d %d", omp_get_num_procs(), MPI_Init != NULL); }'
    )
    library, program = folder / "libbanner.so", folder / "hybrid"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, folder / "banner.c"], check=True)
    flags = ("-fopenmp", "-fPIC", "-Wl,--no-as-needed")
    subprocess.run(["gcc", *flags, "-o", program, folder / "main.c", library], check=True)
    return program


@pytest.mark.parametrize("binding", ["OMP_PROC_BIND=true", "OMP_PLACES=threads"])
def test_a_rank_that_openmp_has_bound_keeps_its_cpus(pod, hybrid, binding):
    command = ["env", f"LD_PRELOAD={pod.join}", "PMI_RANK=0", binding, hybrid]
    said = subprocess.check_output(command, text=True)
    assert said.split()[:2] == ["loaded", str(len(os.sched_getaffinity(0)))]


def launched(cluster, pod, mpi, *command):
    """What one rank prints. Hydra would pass on the stand-in for /etc/ld.so.preload."""
    own = ("-genvnone",) if mpi == "mpich" else ()
    job = cluster.start("env", f"LD_PRELOAD={pod.join}", *MPIRUN[mpi], *own, "-np", 1, *command)
    assert job.popen.wait(timeout=120) == 0, job.output()
    return job.output().split()


@pytest.mark.parametrize("mpi", MPIRUN)
def test_a_launched_rank_has_the_collectors_and_starts_once(cluster, pod, hybrid, mpi):
    bound = ("-x", "OMP_PROC_BIND=true") if mpi == "openmpi" else ("-env", "OMP_PROC_BIND", "true")
    said = launched(cluster, pod, mpi, *bound, hybrid)
    assert said == ["loaded", str(len(os.sched_getaffinity(0))), "1"]


def test_a_launched_rank_may_refuse_the_collectors(cluster, pod, hybrid):
    assert launched(cluster, pod, "openmpi", "-x", "COMMWATCH_MPI=none", hybrid)[-1] == "0"


def test_only_mpi_ranks_preload_more_and_after_the_users(pod):
    theirs = f"libm.so.6:{pod.join}"
    assert pod.variables(LD_PRELOAD=theirs)["LD_PRELOAD"] == theirs
    assert pod.variables(PMI_RANK="0", COMMWATCH_MPI="none")["LD_PRELOAD"] == str(pod.join)
    ours = f"{pod.lib}/libcommwatch-openmpi.so:{pod.lib}/libcommwatch-mpich.so"
    seen = pod.variables("/usr/bin/env", LD_PRELOAD=theirs, PMI_RANK="0")
    assert seen["LD_PRELOAD"] == f"{theirs}:{ours}"


def test_a_users_nccl_plugin_stays(pod):
    ours = f"{pod.lib}/libnccl-profiler-commwatch.so"
    assert pod.variables()[PLUGIN] == ours
    seen = pod.variables("/usr/bin/env", f"{PLUGIN}=inspector")
    assert seen[PLUGIN] == "inspector" and "inspector" in seen["COMMWATCH_NCCL_OFF"]
    assert pod.variables(**{PLUGIN: "inspector"}, COMMWATCH_NCCL="replace")[PLUGIN] == ours
    assert PLUGIN not in pod.variables(COMMWATCH_NCCL="none")


def test_disabled_it_changes_nothing(pod):
    assert set(pod.variables(COMMWATCH_DISABLE="1")) == {"LD_PRELOAD", "COMMWATCH_DISABLE"}


@pytest.mark.parametrize("mpi", MPIRUN)
def test_an_mpi_job_is_watched(cluster, tmp_path, mpi):
    pod = Pod(tmp_path, {"commwatch/job": "llama"})
    aggregator = cluster.aggregator()
    pod.rings.symlink_to(cluster.agent(aggregator.address, node="gpu-7").rings)
    train = ("env", f"LD_PRELOAD={pod.join}", TEST / f"train-{mpi}", "--steps", 3)
    job = cluster.start(*MPIRUN[mpi], "-np", 2, *train)
    assert job.popen.wait(timeout=120) == 0, job.output()
    client = aggregator.client
    wait_for(lambda: (client.job("team/llama") or {}).get("state") == "finished", "the job's end")
    assert [(row["rank"], row["pod"]) for row in client.view("ranks", "team/llama")] == [
        (0, "llama-3"),
        (1, "llama-3"),
    ]
