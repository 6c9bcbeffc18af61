"""One real node with pod networking, Services and DNS. It must run under isolate.sh."""

import json
import os
import shutil
import subprocess

from control_plane import ADMISSION_POLICY, TOOLS, ControlPlane
from harness import OUT, ROOT, TEST, wait_for

NAME, ADDRESS, PODS = "gpu-1", "10.244.0.1", "10.244.0.0/24"
IMAGE, TRAINER, SANDBOX = (f"localhost/{name}:test" for name in ("commwatch", "trainer", "sandbox"))
SOCKET = "/run/containerd/containerd.sock"

CONTAINERD = f"""
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{SANDBOX}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "/run/cni-config" }}
"""

NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "type": "bridge",
    "bridge": "pods",
    "isDefaultGateway": True,
    "hairpinMode": True,
    "ipam": {"type": "host-local", "subnet": PODS, "gateway": ADDRESS},
}

# It manages no cgroups but its containers', and evicts nothing for what others do to the machine.
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": ADDRESS,
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": f"unix://{SOCKET}",
    "cgroupDriver": "cgroupfs",
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "featureGates": {"KubeletInUserNamespace": True},
    "clusterDNS": [ADDRESS],
    "clusterDomain": "cluster.local",
    "resolvConf": "",
    "syncFrequency": "5s",
    "registerWithTaints": [{"key": "nvidia.com/gpu", "effect": "NoSchedule"}],
}


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


class Node(ControlPlane):
    def __init__(self, cluster):
        assert os.environ.get("COMMWATCH_ISOLATED"), "use './run kube-check'"
        run("ip", "link", "add", "pods", "type", "bridge")
        run("ip", "address", "add", f"{ADDRESS}/24", "dev", "pods")
        run("ip", "link", "set", "pods", "up")
        run("ip", "route", "add", "10.96.0.0/24", "dev", "pods")
        super().__init__(cluster, *ADMISSION_POLICY, "--kubelet-preferred-address-types=InternalIP")
        self.start_controllers()
        self.start_runtime()
        self.build_images()
        self.start_kubelet()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def start_controllers(self):
        flags = (f"--kubeconfig={self.config}", "--leader-elect=false", "--secure-port=0")
        self.cluster.start(TOOLS / "kube-scheduler", *flags)
        self.cluster.start(TOOLS / "kube-controller-manager", *flags)

    def start_runtime(self):
        self.write("/run/cni-config/pods.conf", NETWORK)
        self.cluster.start("containerd", "--config", self.write("containerd.toml", CONTAINERD))
        wait_for(lambda: os.path.exists(SOCKET), "containerd")

    def build(self, tag, containerfile, context, *flags):
        archive = self.folder / "image.tar"
        buildah = ("buildah", "--storage-driver=overlay")
        how = ("--isolation=chroot", "--pull-never", "--file", containerfile, "--tag", tag)
        run(*buildah, "bud", *how, *flags, context)
        run(*buildah, "push", tag, f"docker-archive:{archive}:{tag}")
        run("ctr", "--address", SOCKET, "--namespace=k8s.io", "images", "import", archive)
        print(f"Built {tag}: {archive.stat().st_size / 1e6:.0f} MB")
        archive.unlink()

    def build_images(self):
        context = self.folder / "context"
        shutil.copytree(OUT / "image", context / "out/image", symlinks=True)
        self.build(IMAGE, ROOT / "deploy/image/Containerfile", context, "--build-arg=PROGRAMS=prebuilt")
        sandbox = f'FROM {IMAGE}\nENTRYPOINT ["sleep", "1000d"]\nCMD []\n'
        self.build(SANDBOX, self.write("sandbox/Containerfile", sandbox), self.folder / "sandbox")
        train = ROOT / "tests/system/torch_jobs/train.py"
        for file in ROOT / ".venv/trainer-base.tar", TEST / "train-openmpi", train:
            shutil.copy(file, context)
        self.build(TRAINER, ROOT / "tests/kubelet/Containerfile", context)
        shutil.rmtree(context)

    def start_kubelet(self):
        identity = (f"--kubeconfig={self.config}", f"--hostname-override={NAME}")
        config = self.write("kubelet.json", KUBELET)
        self.cluster.start(TOOLS / "kubelet", *identity, f"--node-ip={ADDRESS}", "--config", config)
        wait_for(lambda: self.get("default", "nodes")["items"], "the node", 300)
        self.cluster.start(
            *(TOOLS / "kube-proxy", *identity, f"--cluster-cidr={PODS}", "--oom-score-adj=0"),
            *("--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0"),
            "--conntrack-tcp-timeout-close-wait=0",
        )
        zone = f"kubernetes cluster.local {{\nkubeconfig {self.config} test\n}}"
        others = "template ANY ANY . {\nrcode NXDOMAIN\n}"
        corefile = f"cluster.local {{\nbind {ADDRESS}\n{zone}\n}}\n. {{\nbind {ADDRESS}\n{others}\n}}\n"
        self.cluster.start(ROOT / ".venv/coredns/bin/coredns", "-conf", self.write("Corefile", corefile))
        self.kubectl("wait", f"node/{NAME}", "--for=condition=Ready", "--timeout=300s")

    def add_volume(self, name):
        path = f"/var/lib/volumes/{name}"
        os.makedirs(path)
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]}
        spec = {
            "capacity": {"storage": "100Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
        }
        volume = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
        self.create("default", volume | {"spec": spec})
