"""The package and its Slurm examples under a real slurmctld and slurmd: './run slurm-check'."""

from harness import ROOT, TEST
from packages import build_deb, jobs_on_a_host
from planted import pick

CONFIGURE = """
tar -C slurm -c usr | tar -C / -x --keep-directory-symlink
for name in slurm{ctld,d,stepd}; do ln -s $name-wlm /usr/sbin/$name; done
mkdir -p /etc/slurm /var/spool/slurm{d,ctld}
cat >/etc/slurm/slurm.conf <<END
ClusterName=test
SlurmctldHost=node1
AuthType=auth/none
CredType=cred/none
MpiDefault=pmi2
ProctrackType=proctrack/linuxproc
StateSaveLocation=/var/spool/slurmctld
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
NodeName=node1 CPUs=4
PartitionName=all Nodes=node1 Default=YES
END
# This plugin touches no cgroup unless it is asked to.
echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
"""

SCENARIO = """
slurmctld -D &
slurmd -D &
trap 'tail -n 30 slurm-*.out' EXIT
wait_until "sinfo -h -t idle -o %N | grep -q node1"

cat >train.py <<END
import torch, torch.distributed as dist
dist.init_process_group("gloo")
for _ in range(7):
    dist.all_reduce(torch.ones(8))
dist.destroy_process_group()
END
printf '#!/bin/sh\\nexec /tmp/torch/bin/python -m torch.distributed.run "$@"\\n' >/usr/bin/torchrun
chmod +x /usr/bin/torchrun

cd /tmp
examples=/usr/share/commwatch/slurm
export UCX_TLS=self,sm GLOO_SOCKET_IFNAME=lo COMMWATCH_SERVER=127.0.0.1:7460
as_nobody sbatch --wait $examples/mpi.sbatch /tmp/train --steps 5
grep -q "commwatch report melt-1" slurm-1.out
as_nobody sbatch --wait --ntasks 2 --array 0-1 $examples/mpi.sbatch /tmp/train --steps 5
# This host has no GPU to ask for.
grep -v gpus-per-node $examples/torchrun.sbatch >torchrun.sbatch
as_nobody sbatch --wait --nodes 1 torchrun.sbatch train.py

# The recipe, with the alert that it would get from Alertmanager.
python3 - <<END
import runpy
recipe = runpy.run_path("/usr/share/commwatch/prometheus/cordon.py")
for _ in range(2):
    assert recipe["cordon"]({"node1.example": "1f"}, recipe["SCHEDULERS"]["slurm"], 1, True)
END
sinfo -h -R | grep "commwatch incident 1"
"""

# Four nodes on one host, with a stand-in for nccl-tests that is slow on node3.
ACCEPTANCE = """
sed -i '/^NodeName/,$d' /etc/slurm/slurm.conf
cat >>/etc/slurm/slurm.conf <<END
SlurmdSpoolDir=/var/spool/slurmd/%n
SlurmdPidFile=/run/slurmd-%n.pid
NodeName=node[1-4] NodeHostname=node1 NodeAddr=127.0.0.1 Port=[7001-7004] CPUs=2
PartitionName=all Nodes=node[1-4] Default=YES
END
slurmctld -D &
for node in node{1..4}; do slurmd -D -N $node & done
trap 'tail -n 30 slurm-*.out' EXIT
wait_until "sinfo -h -t idle -o %D | grep -qx 4"

mkdir build
ln -s /tmp/stand-in build/all_reduce_perf
export UCX_TLS=self,sm STAND_IN_SLOW=node3 COMMWATCH_SERVER=127.0.0.1:7460
export STAND_IN_FAULT='STAND_IN_HOSTS=$(scontrol show hostnames $SLURM_STEP_NODELIST | paste -sd,)'
accept() {
    local name=$1
    shift
    commwatch bench plan --output "$name.sh" "$@"
    as_nobody sbatch --wait "$name.sh" "$name"
    commwatch bench import "$name" --system "$name"
}

accept pairs --nodes 4 --ranks-per-node 2 --programs build --pairs
commwatch bench compare pairs --tolerance 10 2>verdict && exit 1
grep "failing hosts: node3$" verdict

only=(--collectives all_reduce --types half)
accept unit --hosts 'node[1-2]' --ranks-per-node 2 --programs build "${only[@]}"
[[ $(commwatch bench coverage unit --format csv | grep -c ,met,) == 8 ]]

accept host --nodes 2 --ranks-per-node 2 --suite commwatch "${only[@]}" --sizes 4K
[[ $(commwatch bench coverage host --memory host --format csv | grep -c ,met,) == 2 ]]
grep -q "mpi=MPICH" host/*-0x1.log
"""


def test_plans_run_under_sbatch_and_srun(tmp_path):
    files = {"slurm": ROOT / ".venv/slurm", "stand-in": ROOT / "tests/system/stand_in_perf.sh"}
    assert jobs_on_a_host(build_deb(tmp_path), tmp_path, CONFIGURE + ACCEPTANCE, **files) == []


def test_the_examples_are_watched_under_slurms_own_names(tmp_path, torch_python):
    files = {"slurm": ROOT / ".venv/slurm", "torch": torch_python.parents[1]}
    jobs = jobs_on_a_host(
        build_deb(tmp_path), tmp_path, CONFIGURE + SCENARIO, train=TEST / "train-mpich", **files
    )
    assert sorted(pick(jobs, "job", "state", "ranks")) == [
        ("llama-4", "finished", 1),
        ("melt-1", "finished", 4),
        ("melt-2_0", "finished", 2),
        ("melt-2_1", "finished", 2),
    ]
