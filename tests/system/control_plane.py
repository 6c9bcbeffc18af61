"""A real etcd and Kubernetes API server, with kubectl and Helm pointed at them alone."""

import base64
import json
import secrets
import socket
import subprocess

import pytest
from harness import ROOT, environment, wait_for

TOOLS = ROOT / ".venv/kubernetes/bin"
CHART = ROOT / "deploy/helm/commwatch"
ADMISSION_POLICY = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)


def need_tools():
    if not (TOOLS.parent / "installed").exists():
        pytest.skip("Kubernetes is not installed; './run heavy' does that")


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class ControlPlane:
    def __init__(self, cluster, *flags, address="127.0.0.1"):
        need_tools()
        self.cluster, self.folder = cluster, cluster.folder
        self.config, self.key = self.folder / "kubeconfig", self.folder / "accounts.key"
        self.authority = self.folder / "certs/apiserver.crt"
        store, peer, port = free_ports(3)
        self.url, token = f"https://{address}:{port}", secrets.token_hex()
        (self.folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self.key], check=True, capture_output=True)
        self.write_config(token)
        cluster.start(
            *(TOOLS / "etcd", "--data-dir", self.folder / "etcd"),
            f"--listen-client-urls=http://127.0.0.1:{store}",
            f"--advertise-client-urls=http://127.0.0.1:{store}",
            f"--listen-peer-urls=http://127.0.0.1:{peer}",
        )
        self.server = cluster.start(
            TOOLS / "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{store}",
            *(f"--bind-address={address}", f"--advertise-address={address}"),
            *(f"--secure-port={port}", f"--cert-dir={self.authority.parent}"),
            *(f"--token-auth-file={self.folder}/tokens", "--authorization-mode=RBAC"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24"),
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self.key}",
            f"--service-account-signing-key-file={self.key}",
            *flags,
        )
        wait_for(self.is_ready, "the API server", 300)

    def write_config(self, token):
        server = {"server": self.url, "certificate-authority": str(self.authority)}
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
        }
        self.config.write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | config))
        self.config.chmod(0o600)

    def is_ready(self):
        assert self.server.popen.poll() is None, self.server.output()
        if "Serving securely" not in self.server.output():
            return False
        return self.kubectl("get", "--raw", "/readyz", status=None).returncode == 0

    def run(self, tool, *args, status=0, input=None):
        """`input` is text, or an object to be sent as JSON."""
        done = subprocess.run(
            [TOOLS / tool, *map(str, args)],
            env={"PATH": environment()["PATH"], "HOME": self.folder, "KUBECONFIG": self.config},
            input=json.dumps(input) if isinstance(input, dict) else input or "",
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert status in (None, done.returncode), f"{tool} {args}: {done.stdout}{done.stderr}"
        return done

    def kubectl(self, *args, **how):
        return self.run("kubectl", *args, **how)

    def get(self, space, *args):
        return json.loads(self.kubectl("get", "-n", space, "-o", "json", *args).stdout)

    def create(self, space, described, *flags):
        """The object as the server admitted it."""
        done = self.kubectl("create", "-n", space, "-f", "-", "-o", "json", *flags, input=described)
        return json.loads(done.stdout)

    def namespace(self, name, level=None):
        labels = {"pod-security.kubernetes.io/enforce": level} if level else {}
        metadata = {"name": name, "labels": labels}
        self.create(name, {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def secret(self, space, name):
        data = self.get(space, "secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def install(self, values, *flags, space="commwatch", **how):
        """Installs the chart, or upgrades it, as the release commwatch."""
        command = ("upgrade", "--install", "commwatch", CHART, "-n", space, "--values", "-")
        return self.run("helm", *command, *flags, input=values, **how)

    def wait_for_policy(self):
        """The server takes a moment to load one."""
        spec = {"containers": [{"name": "a", "image": "a"}]}
        pod = labelled_pod(spec)

        def is_mutated():
            flags = ("-f", "-", "--dry-run=server", "-o", "json")
            done = self.kubectl("create", *flags, input=pod, status=None)
            return "commwatch-collectors" in done.stdout

        wait_for(is_mutated, "the admission policy")


def labelled_pod(spec, join="true"):
    metadata = {"generateName": "train-", "labels": {"commwatch/join": join} if join else {}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


# What the Pod Security level "restricted" asks of a container.
RESTRICTED = {
    "runAsNonRoot": True,
    "runAsUser": 1000,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
