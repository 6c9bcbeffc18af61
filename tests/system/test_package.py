"""The Debian package and the wheel, used away from the checkout."""

import json
import re

import pytest
from harness import BIN, MPIRUN, OUT, ROOT, TEST, commwatch
from packages import build_deb, jobs_on_a_host, need, run
from planted import pick

pytestmark = pytest.mark.heavy

DAEMONS = ["commwatch-agent", "commwatch-aggregator"]
OPS_IN_A_STEP = 13  # Of each rank of the training program.

C_JOB = """
#include <commwatch.h>
int main(void) { commwatch_finish(commwatch_init(0)); return 0; }
"""

TORCH_JOB = """
import commwatch.torch, torch, torch.distributed as dist
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
for _ in range(7):
    dist.all_reduce(torch.ones(8))
dist.destroy_process_group()
print(commwatch.__file__, open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    return build_deb(tmp_path_factory.mktemp("deb"))


@pytest.fixture(scope="module")
def root(deb):
    run("dpkg-deb", "--extract", deb, deb.parent / "root")
    return deb.parent / "root"


def test_lintian_has_no_warning(deb):
    need("lintian")
    run("lintian", "--no-cfg", "--fail-on", "error,warning", deb)


def test_it_depends_on_what_its_programs_load_and_on_no_mpi(deb, root):
    depends = set(re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "--field", deb, "Depends")))
    files = [*root.glob("usr/bin/*"), *root.glob("usr/lib/commwatch/*.so")]
    needed = set(re.findall(r"NEEDED +(\S+)", run("objdump", "-p", *files)))
    owners = run("dpkg-query", "--search", *(f"*-linux-gnu/{name}" for name in needed))
    assert {line.split(":")[0] for line in owners.splitlines()} <= depends
    assert not [name for name in depends if "mpi" in name]


def test_dpkg_installs_it_and_its_services_watch_another_users_job(deb, tmp_path):
    scenario = """eval "$(commwatch env --job installed)"
        as_nobody mpirun.openmpi --oversubscribe --bind-to none --mca btl self,vader \\
            --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 -np 2 ./train --steps 5"""
    jobs = jobs_on_a_host(deb, tmp_path, scenario, train=TEST / "train-openmpi")
    assert pick(jobs, "job", "state", "ranks", "dropped") == [("installed", "finished", 2, 0)]


def test_unpacked_anywhere_it_runs_a_job_and_reports_on_it(root, tmp_path):
    def installed(command, *args):
        return run(root / "usr/bin/commwatch", command, "--data", tmp_path, *args, cwd=tmp_path)

    job = [*MPIRUN["openmpi"], "-np", 4, TEST / "train-openmpi", "--steps", 20]
    installed("run", "--job", "j", "--", *job, "--slow-rank", 2, "--step-ms", 40, "--slow-ms", 120)
    (row,) = json.loads(installed("jobs", "--format", "json"))
    assert row["ranks"] == 4 and row["ops"] >= 4 * 20 * OPS_IN_A_STEP
    assert "rank 2" in installed("report", "j").lower()
    paths = set(re.findall(r"/[^:'\s]*commwatch[^:'\s]*", installed("env")))
    assert paths and all(path.startswith(f"{root}/usr/lib/commwatch") for path in paths)


def test_pkg_config_builds_a_job_on_the_c_api(root, tmp_path):
    need("pkg-config")
    flags = run("pkg-config", "--cflags", "--libs", root / "usr/share/pkgconfig/commwatch.pc")
    run("cc", "-o", tmp_path / "job", "-xc", "-", *flags.split(), input=C_JOB)
    run(tmp_path / "job", env={"COMMWATCH_RINGS": tmp_path / "rings"})
    assert any((tmp_path / "rings").iterdir())


def test_systemd_accepts_the_units_and_finds_them_hardened(root, tmp_path):
    need("systemd-analyze")
    for name in DAEMONS:
        text = (root / f"lib/systemd/system/{name}.service").read_text()
        unit = tmp_path / f"{name}.service"
        unit.write_text(text.replace("=/usr/bin/", f"={root}/usr/bin/"))
        verify = ["systemd-analyze", "verify", "--recursive-errors=no", unit]
        run(*verify, env={"MANPATH": root / "usr/share/man"})
        run("systemd-analyze", "security", "--offline=yes", "--threshold=40", unit)
        run(BIN / name, "--config", root / "etc/commwatch/commwatch.conf", "--check-config")


def test_man_pages_have_every_flag_and_column(root):
    need("man")

    def page(name):
        text = run("man", "-M", root / "usr/share/man", name, env={"MANWIDTH": 200, "LC_ALL": "C"})
        return set(re.findall(r"[\w-]+", text))

    for name in DAEMONS:
        assert set(re.findall(r"--[\w-]+", run(BIN / name, "--help"))) <= page(name)
    assert {"--inner", "--pick", "bandwidth_gb_s"} <= page("commwatch-matrix")
    commands = re.findall(r"^  ([a-z][a-z-]*)  ", commwatch("--help").stdout, re.MULTILINE)
    pages = {path.name.removesuffix(".1.gz") for path in root.glob("usr/share/man/man1/*")}
    assert "slow-cards" in commands
    listed = commwatch("help", "bench").stdout.split("Commands")[1].split("Flags")[0]
    commands += [f"bench-{name}" for name in re.findall(r"^  ([a-z]+)  ", listed, re.MULTILINE)]
    assert "--aggregation" in page("commwatch-bench-import")
    assert pages == {"commwatch", *(f"commwatch-{name}" for name in commands)} <= page("commwatch")


def test_bash_completes_a_views_flags(root):
    script = """source "$1"; COMP_WORDS=(commwatch matrix --inn) COMP_CWORD=2
        _commwatch commwatch --inn matrix; echo "${COMPREPLY[@]}" """
    completion = root / "usr/share/bash-completion/completions/commwatch"
    assert run("bash", "-c", script, "bash", completion) == "--inner\n"


def test_the_wheel_alone_watches_pytorch(cluster, tmp_path, torch_python):
    wheel = run(ROOT / "deploy/package/wheel.sh", OUT, tmp_path).strip()
    assert re.search(r"/commwatch-[\d.]+-py3-none-manylinux_2_28_\w+\.whl$", wheel)
    assert commwatch("--version").stdout.split()[1] in wheel
    site = tmp_path / "site"
    run(torch_python, "-m", "pip", "install", "--no-index", "--target", site, wheel)
    server = cluster.aggregator()
    agent = cluster.agent(server.address)
    env = {"PYTHONPATH": site, "COMMWATCH_RINGS": agent.rings, "GLOO_SOCKET_IFNAME": "lo"}
    said = run(torch_python, "-c", TORCH_JOB, env=env | {"TORCHELASTIC_RUN_ID": "w"}, cwd=tmp_path)
    assert f"{site}/commwatch/libcommwatch.so" in said and str(OUT) not in said
    agent.wait_for_output("reading rings")
    agent.stop()
    assert pick([server.client.job("w")], "ranks", "ops") == [(1, 7)]
