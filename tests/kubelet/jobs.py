"""Training jobs as a user would write them. Only a label is for commwatch."""

import shlex

import yaml
from control_plane import RESTRICTED
from harness import ROOT
from nodes import TRAINER

ON_GPUS = [{"key": "nvidia.com/gpu", "operator": "Exists"}]
TORCH = ROOT / ".venv/torch"
MPIRUN = "mpirun.openmpi --oversubscribe --bind-to none --mca mpi_yield_when_idle 1"
MPIRUN += " --mca pml ob1 --mca btl self,tcp -np 4"
TRAIN = "/opt/train/train-openmpi --step-ms 100 --slow-ms 150"


def job(name, command, labels, **more):
    container = {"name": "trainer", "image": TRAINER, "securityContext": RESTRICTED}
    spec = {"restartPolicy": "Never", "tolerations": ON_GPUS, "subdomain": name}
    mates = {"matchLabels": {"batch.kubernetes.io/job-name": name}}
    apart = [{"topologyKey": "kubernetes.io/hostname", "labelSelector": mates}]
    spec["affinity"] = {
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}
    }
    spec["containers"] = [container | {"command": shlex.split(command)}]
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": {"metadata": {"labels": labels}, "spec": spec}}
        | more,
    }


def in_one_pod(name, steps, slow_rank):
    command = f"{MPIRUN} {TRAIN} --steps {steps} --slow-rank {slow_rank}"
    described = job(name, command, {})
    described["metadata"]["labels"] = {"commwatch/join": "true"}
    return described


def over_ssh(name, slow_rank):
    """What the MPI operator makes: workers that run sshd, their Service, and a launcher."""
    labels = {"training.kubeflow.org/job-name": name}
    sshd = (
        "/usr/sbin/sshd -De -p 2222 -h /home/trainer/.ssh/id_ed25519 -o UsePAM=no -o PidFile=none"
    )
    pods = {"completionMode": "Indexed", "completions": 2, "parallelism": 2}
    workers = job(f"{name}-worker", sshd, labels | {"commwatch/join": "true"}, **pods)
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": f"{name}-worker"}}
    service["spec"] = {"clusterIP": "None", "selector": labels}
    hosts = ",".join(f"{name}-worker-{i}.{name}-worker:2" for i in range(2))
    launch = f"{MPIRUN} --mca orte_keep_fqdn_hostnames 1 --host {hosts}"
    command = f"{launch} {TRAIN} --seconds 3000 --slow-rank {slow_rank}"
    return workers, service, job(f"{name}-launcher", command, labels)


def torchrun(slow_rank):
    """The example of an indexed Job, with two ranks a pod, on CPUs and this machine's PyTorch."""
    service, example = yaml.safe_load_all((ROOT / "deploy/examples/indexed-job.yaml").read_text())
    spec = example["spec"]["template"]["spec"]
    trainer = spec["containers"][0]
    flags = [*trainer["command"][1:-1], "--nproc-per-node=2"]
    script = ["/opt/train/train.py", "--steps=150", f"--culprit={slow_rank}", "--delay=0.15"]
    command = ["/torch/bin/python", "-m", "torch.distributed.run", *flags, *script, "--out=/tmp"]
    trainer |= {"image": TRAINER, "resources": {}, "command": command}
    trainer["volumeMounts"].append({"name": "torch", "mountPath": "/torch", "readOnly": True})
    spec["volumes"].append({"name": "torch", "hostPath": {"path": str(TORCH.resolve())}})
    spec["tolerations"] = ON_GPUS
    return service, example
