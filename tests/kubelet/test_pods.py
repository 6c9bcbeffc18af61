"""The built image and the chart under a real kubelet, beside real training jobs. In this order."""

import http.client
import json
import ssl
import time

import jobs
import pytest
from control_plane import TOOLS
from harness import Client, Cluster, wait_for
from nodes import IMAGE, Nodes

PATIENCE_S = 600
VALUES = {
    "image": dict(zip(("repository", "tag"), IMAGE.split(":"), strict=True)),
    "aggregator": {"tolerations": jobs.ON_GPUS, "resources": {"requests": {"cpu": "100m"}}},
    "join": {"sidecarNamespaces": ["locked"]},
}


class Site(Nodes):
    def upgrade(self, **values):
        self.install(VALUES | values, "--wait", f"--timeout={PATIENCE_S}s")
        self.kubectl("rollout", "status", "-n", "commwatch", "daemonsets,statefulsets")

    def cli(self, *args, **how):
        where = ("-n", "commwatch", "commwatch-aggregator-0")
        return self.kubectl("exec", *where, "--", "commwatch", *args, **how).stdout

    def view(self, *args):
        """No rows while the job is unknown."""
        time.sleep(1)  # Polling must leave the job some of the machine.
        return json.loads(self.cli(*args, "--format", "json", status=None) or "[]")

    def job(self, name):
        return next((row for row in self.view("jobs") if row["job"] == name), {})

    def slow_rank(self, job):
        def look():
            return self.view("incidents", job, "--kind", "slow_rank")

        (incident,) = wait_for(look, f"a slow rank in {job}", PATIENCE_S)
        print(f"\n$ commwatch incidents {job}\n{self.cli('incidents', job)}")
        return incident["ranks"], incident["hosts"]

    def hosts(self, space, job):
        """Where Kubernetes put each of a Job's pods, in their order."""
        pods = self.get(space, "pods", "-l", f"batch.kubernetes.io/job-name={job}")["items"]
        return [pod["spec"]["nodeName"] for pod in pods]

    def finish(self, space, name):
        def look():
            return self.get(space, "job", name)["status"].get("conditions")

        assert wait_for(look, f"the end of {name}", PATIENCE_S)[0]["type"].startswith("Success")

    def run_pods(self, space, *objects):
        for described in objects:
            self.create(space, described)

    def describe(self):
        pods = self.get("default", "pods", "-A")["items"]
        print(self.kubectl("get", "pods,events", "-A").stdout)
        for pod in (each["metadata"] for each in pods):
            flags = ("-n", pod["namespace"], "--all-containers", "--prefix", "--tail=20")
            print(self.kubectl("logs", pod["name"], *flags, status=None).stdout)


@pytest.fixture(scope="module")
def site(tmp_path_factory, request):
    cluster = Cluster(tmp_path_factory.mktemp("node"))
    started, is_installed = None, False
    try:
        started = Site(cluster)
        for name, level in ("commwatch", None), ("team", None), ("locked", "restricted"):
            started.namespace(name, level)
        for node in started.nodes:
            started.add_volume(node)
        started.upgrade()
        started.wait_for_policy()
        is_installed = True
        yield started
    finally:
        if started and (request.session.testsfailed or not is_installed):
            started.describe()
        cluster.close()


def test_the_slow_rank_of_an_mpi_job_over_two_pods_is_named(site):
    workers, service, launcher = jobs.over_ssh("melt", slow_rank=2)
    site.run_pods("team", workers, service)
    site.kubectl(
        "wait",
        "-n",
        "team",
        "job/melt-worker",
        "--for=jsonpath={.status.ready}=2",
        "--timeout=300s",
    )
    site.run_pods("team", launcher)
    first, second = site.hosts("team", "melt-worker")
    assert first != second and site.slow_rank("team/melt") == ([2], [second])
    pods = [row["pod"].rsplit("-", 1)[0] for row in site.view("ranks", "team/melt")]
    assert pods == ["melt-worker-0"] * 2 + ["melt-worker-1"] * 2


def test_what_the_image_preloads_and_has_on_its_path_stays(site):
    code = "import sys; print('libresolv' in open('/proc/self/maps').read())"
    code += "; print('commwatch._waiting' in sys.modules)"
    said = site.kubectl("exec", "-n", "team", "job/melt-worker", "--", "python3", "-c", code)
    assert said.stdout.splitlines() == ["their sitecustomize", "True", "True"]


def test_an_upgrade_to_two_shards_loses_nothing_of_a_running_job(site):
    site.upgrade(replicas=2, agent={"flags": {"log-format": "json"}})
    step = wait_for(lambda: site.job("team/melt"), "the job", PATIENCE_S)["last_step"]
    wait_for(lambda: site.job("team/melt")["last_step"] > step + 40, "more steps", PATIENCE_S)
    job = site.job("team/melt")
    assert (job["ranks"], job["dropped"]) == (4, 0)
    # Each of four ranks makes thirteen all-reduces in each step.
    counts = [
        row["count"] for row in site.view("op-stats", "team/melt", "--step", f"1:{step + 20}")
    ]
    assert counts == [13 * (step + 20)] * 4
    site.kubectl("delete", "-n", "team", "jobs", "melt-launcher", "melt-worker")


def test_a_restricted_job_is_watched_by_its_sidecar_and_completes(site):
    site.run_pods("locked", jobs.in_one_pod("small", steps=80, slow_rank=1))
    site.finish("locked", "small")
    assert site.slow_rank("locked/small") == ([1], site.hosts("locked", "small"))
    job = site.job("locked/small")
    assert (job["state"], job["last_step"], job["dropped"]) == ("finished", 79, 0)


def test_a_job_completes_although_its_sidecar_has_no_secret(site):
    site.namespace("forgotten", "restricted")
    site.run_pods("forgotten", jobs.in_one_pod("small", steps=3, slow_rank=1))
    site.finish("forgotten", "small")
    assert site.job("forgotten/small") == {}


def fetch(site, component, port, name, path, token):
    pods = site.get("commwatch", "pods", "-l", f"app.kubernetes.io/component={component}")
    trust = ssl.create_default_context(cadata=site.secret("commwatch", "commwatch-tls")["ca.crt"])
    connection = http.client.HTTPConnection(pods["items"][0]["status"]["podIP"], port, timeout=60)
    connection.connect()
    connection.sock = trust.wrap_socket(connection.sock, server_hostname=f"{name}.commwatch.svc")
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    status = connection.getresponse().status
    connection.close()
    return status


def test_each_token_opens_only_its_own_door(site):
    tokens = site.secret("commwatch", "commwatch-tokens")
    tokens["sidecar"] = site.secret("locked", "commwatch-sidecar")["token"]

    def admitted(*door):
        return {name for name, token in tokens.items() if fetch(site, *door, token) == 200}

    assert admitted("aggregator", 7461, "commwatch", "/api/v1/jobs") == {"read", "admin"}
    assert admitted("aggregator", 7461, "commwatch", "/metrics") == {"read", "admin"}
    assert admitted("agent", 7462, "commwatch-agent", "/metrics") == {"agent-metrics"}


def test_a_reader_sees_all_shards_through_a_forwarded_port(site, tmp_path):
    forward = ("-n", "commwatch", "port-forward", "service/commwatch", ":7460")
    tunnel = site.cluster.start(TOOLS / "kubectl", f"--kubeconfig={site.config}", *forward)
    port = tunnel.wait_for_output(r"127.0.0.1:(\d+)")[1]
    (tmp_path / "ca").write_text(site.secret("commwatch", "commwatch-tls")["ca.crt"])
    (tmp_path / "token").write_text(site.secret("commwatch", "commwatch-tokens")["read"])
    files = ("--tls-ca", tmp_path / "ca", "--token-file", tmp_path / "token")
    rows = Client("--server", f"localhost:{port}", *files).view("jobs")
    assert {row["job"] for row in rows} == {"team/melt", "locked/small"}
    tunnel.stop()


def test_the_slow_rank_of_the_torchrun_example_is_named(site):
    if not (jobs.TORCH / "installed").exists():
        pytest.skip("PyTorch is not installed; './run heavy' does that")
    site.run_pods("team", *jobs.torchrun(slow_rank=3))
    assert site.slow_rank("team/llama") == ([3], site.hosts("team", "llama")[1:])
    site.finish("team", "llama")


def test_no_daemon_was_restarted(site):
    pods = site.get("commwatch", "pods")["items"]
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods] == [0] * 4
    assert [row["agent"] for row in site.view("nodes")] == ["ok", "ok"]
    print(site.cli("jobs"), site.cli("nodes"), sep="\n")


def test_a_patched_job_is_watched_without_the_policy_and_without_tls(site):
    site.upgrade(replicas=2, insecure=True, ipv6=True, join={"policy": False})
    patch = site.get("commwatch", "configmap/commwatch-join")["data"]["node"]
    flags = ("--local", "-f", "-", "-o", "json", "--patch", patch.replace("CONTAINER", "trainer"))
    job = jobs.in_one_pod("patched", steps=40, slow_rank=3)
    site.run_pods("team", json.loads(site.kubectl("patch", *flags, input=job).stdout))
    assert site.slow_rank("team/patched") == ([3], site.hosts("team", "patched"))
