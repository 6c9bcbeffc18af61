"""Two real nodes with pod networking, Services and DNS. They must run under isolate.sh.

Each has its own kubelet, containerd, /run and /var. They share one bridge and one kube-proxy.
"""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from control_plane import ADMISSION_POLICY, TOOLS, ControlPlane
from harness import OUT, ROOT, TEST, wait_for

GATEWAY, PODS = "10.244.0.1", "10.244.0.0/16"
IMAGE, TRAINER, SANDBOX = (f"localhost/{name}:test" for name in ("commwatch", "trainer", "sandbox"))
SCRATCH = Path(os.environ["COMMWATCH_ISOLATED"])  # Set by isolate.sh, which removes it.
BUILDAH = ("buildah", "--storage-driver=overlay")

BOOT = """
mkdir "$0/lib" "$0/log"
mount --bind "$0/lib" /var/lib
mount --bind "$0/log" /var/log
mount -t tmpfs tmpfs /run
mount --make-rshared /
exec containerd --config "$0/containerd.toml"
"""

COREFILE = """
cluster.local {{
    bind {0}
    kubernetes {{
        kubeconfig {1} test
    }}
}}
. {{
    bind {0}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""

CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{sandbox}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni" }}
"""

NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "bridge",
    "bridge": "pods",
    "isDefaultGateway": True,
    "hairpinMode": True,
}

# It manages no cgroups but its containers', and evicts nothing for what others do to the machine.
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "healthzPort": 0,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "featureGates": {"KubeletInUserNamespace": True},
    "clusterDNS": [GATEWAY],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "syncFrequency": "5s",
    "registerWithTaints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}],
}


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def build_images(folder):
    """Returns their archives."""

    def build(tag, containerfile, *flags):
        archive = folder / f"{tag.split('/')[1].split(':')[0]}.tar"
        how = ("--isolation=chroot", "--pull-never", "--file", containerfile, "--tag", tag)
        run(*BUILDAH, "bud", *how, *flags, context)
        run(*BUILDAH, "push", tag, f"docker-archive:{archive}:{tag}")
        print(f"Built {tag}: {archive.stat().st_size / 1e6:.0f} MB")
        return archive

    context = folder / "context"
    shutil.copytree(OUT / "image", context / "out/image", symlinks=True)
    ours = build(IMAGE, ROOT / "deploy/image/Containerfile", "--target=prebuilt")
    sleeper = f'FROM {IMAGE}\nENTRYPOINT ["sleep", "1000d"]\nCMD []\n'
    sandbox = build(SANDBOX, write(context / "Sandbox", sleeper))
    train = ROOT / "tests/system/torch_jobs/train.py"
    for file in ROOT / ".venv/trainer-base.tar", TEST / "train-openmpi", train:
        shutil.copy(file, context)
    return ours, sandbox, build(TRAINER, ROOT / "tests/kubelet/Containerfile")


class Node:
    def __init__(self, plane, number):
        self.name, self.address = f"gpu-{number}", f"10.244.{number}.1"
        self.cluster, self.folder = plane.cluster, SCRATCH / self.name
        run("ip", "address", "add", f"{self.address}/16", "dev", "pods")
        self.start_runtime(number)

    def join(self, kubeconfig, archives):
        for archive in archives:
            run(*self.inside, "ctr", "--namespace=k8s.io", "images", "import", archive)
        config = write(self.folder / "kubelet.json", KUBELET | {"address": self.address})
        self.cluster.start(
            *(*self.inside, TOOLS / "kubelet", f"--kubeconfig={kubeconfig}", "--config", config),
            *(f"--hostname-override={self.name}", f"--node-ip={self.address}"),
        )

    def start_runtime(self, number):
        own = {"rangeStart": f"10.244.{number}.2", "rangeEnd": f"10.244.{number}.254"}
        ipam = {"type": "host-local", "subnet": PODS, "gateway": GATEWAY} | own
        write(self.folder / "cni/pods.conf", NETWORK | {"ipam": ipam})
        write(
            self.folder / "containerd.toml", CONTAINERD.format(sandbox=SANDBOX, folder=self.folder)
        )
        runtime = self.cluster.start("unshare", "--mount", "sh", "-ec", BOOT, self.folder)
        runtime.wait_for_output("successfully booted")
        self.inside = ("nsenter", "--mount", f"--target={runtime.popen.pid}")


class Nodes(ControlPlane):
    def __init__(self, cluster):
        run("ip", "link", "add", "pods", "address", "02:00:00:00:00:01", "type", "bridge")
        run("ip", "address", "add", f"{GATEWAY}/16", "dev", "pods")
        run("ip", "link", "set", "pods", "up")
        run("ip", "route", "add", "10.96.0.0/24", "dev", "pods")
        pool = ThreadPoolExecutor()
        archives = pool.submit(build_images, SCRATCH)
        super().__init__(cluster, *ADMISSION_POLICY, "--kubelet-preferred-address-types=InternalIP")
        flags = (f"--kubeconfig={self.config}", "--leader-elect=false", "--secure-port=0")
        cluster.start(TOOLS / "kube-scheduler", *flags)
        cluster.start(TOOLS / "kube-controller-manager", *flags)
        self.nodes = [Node(self, number) for number in (1, 2)]
        list(pool.map(lambda node: node.join(self.config, archives.result()), self.nodes))
        wait_for(lambda: len(self.get("default", "nodes")["items"]) == 2, "the nodes", 300)
        self.start_network()
        self.kubectl("wait", "nodes", "--all", "--for=condition=Ready", "--timeout=300s")

    def start_network(self):
        self.cluster.start(
            *(TOOLS / "kube-proxy", f"--kubeconfig={self.config}", "--hostname-override=gpu-1"),
            *(f"--cluster-cidr={PODS}", "--oom-score-adj=0", "--conntrack-max-per-core=0"),
            *("--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"),
        )
        corefile = write(self.folder / "Corefile", COREFILE.format(GATEWAY, self.config))
        self.cluster.start(ROOT / ".venv/coredns/bin/coredns", "-conf", corefile)

    def add_volume(self, node):
        path = node.folder / "volume"
        path.mkdir()
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node.name]}
        spec = {
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(path)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": node.name}}
        self.create("default", volume | {"spec": spec})
