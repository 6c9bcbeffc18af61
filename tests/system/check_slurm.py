"""The package and its Slurm examples under a real slurmctld and slurmd: './run slurm-check'."""

from harness import ROOT, TEST
from packages import build_deb, jobs_on_a_host
from planted import pick

SCENARIO = """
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


def test_the_examples_are_watched_under_slurms_own_names(tmp_path, torch_python):
    files = {"slurm": ROOT / ".venv/slurm", "torch": torch_python.parents[1]}
    jobs = jobs_on_a_host(
        build_deb(tmp_path), tmp_path, SCENARIO, train=TEST / "train-mpich", **files
    )
    assert sorted(pick(jobs, "job", "state", "ranks")) == [
        ("llama-4", "finished", 1),
        ("melt-1", "finished", 4),
        ("melt-2_0", "finished", 2),
        ("melt-2_1", "finished", 2),
    ]
