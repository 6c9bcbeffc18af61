"""The Helm chart, installed and upgraded on a real API server, and the pods that it mutates."""

import copy
import json
import subprocess

import pytest
from control_plane import ADMISSION_POLICY, CHART, RESTRICTED, ControlPlane, labelled_pod
from harness import ROOT, Cluster, wait_for

pytestmark = pytest.mark.heavy
yaml = pytest.importorskip("yaml")

VALUES = {"join": {"sidecarNamespaces": ["locked"]}}
PLAIN = {"containers": [{"name": "trainer", "image": "train"}]}
LOCKED = {"containers": [PLAIN["containers"][0] | {"securityContext": RESTRICTED}]}
MOUNTS = ["/commwatch/lib", "/etc/ld.so.preload", "/commwatch/rings"]
CUSTOM_KINDS = [
    ("kubeflow.org", "v1", "PyTorchJob"),
    ("kubeflow.org", "v2beta1", "MPIJob"),
    ("monitoring.coreos.com", "v1", "ServiceMonitor"),
    ("monitoring.coreos.com", "v1", "PrometheusRule"),
]


def define(kube, group, version, kind):
    """Stands in for an operator's definition, and takes any fields."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    kube.create("default", head | {"metadata": {"name": f"{plural}.{group}"}, "spec": spec})


@pytest.fixture(scope="module")
def kube(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("chart"))
    try:
        # No controller runs that would give each namespace its account.
        plane = ControlPlane(
            cluster, *ADMISSION_POLICY, "--disable-admission-plugins=ServiceAccount"
        )
        plane.namespace("commwatch")
        plane.namespace("locked", "restricted")
        for group, version, kind in CUSTOM_KINDS:
            define(plane, group, version, kind)
        plane.install(VALUES)
        plane.wait_for_policy()
        yield plane
    finally:
        cluster.close()


def names(items):
    return [item["name"] for item in items]


def paths(container):
    return [mount["mountPath"] for mount in container.get("volumeMounts", [])]


def pod_of(kube, workload, space="commwatch"):
    return kube.get(space, workload)["spec"]["template"]["spec"]


def mounted_secrets(kube, spec, space="commwatch"):
    """The files that a pod gets from Secrets. It fails if one names what is not there."""
    files = {}
    for volume in spec["volumes"]:
        for source in volume.get("projected", {}).get("sources", []):
            data = kube.secret(space, source["secret"]["name"])
            items = source["secret"].get("items") or [{"key": key, "path": key} for key in data]
            files |= {item["path"]: data[item["key"]] for item in items}
    return files


def is_valid_for(files, name, folder):
    for file in "ca.crt", "tls.crt":
        (folder / file).write_text(files[file])
    check = ["openssl", "verify", "-CAfile", "ca.crt", "-verify_hostname", name, "tls.crt"]
    return subprocess.run(check, cwd=folder, capture_output=True).returncode == 0


def test_an_upgrade_adds_shards_and_keeps_every_credential(kube, tmp_path):
    def credentials():
        found = kube.get("commwatch", "secrets", "-A", "-l", "app.kubernetes.io/name=commwatch")
        return {item["metadata"]["name"]: item["data"] for item in found["items"]}

    before, agents = credentials(), pod_of(kube, "daemonset/commwatch-agent")
    kube.install(VALUES | {"replicas": 3})
    assert len(before) == 6 and credentials() == before
    assert pod_of(kube, "daemonset/commwatch-agent") == agents
    assert kube.get("commwatch", "statefulset/commwatch-aggregator")["spec"]["replicas"] == 3
    spec = pod_of(kube, "statefulset/commwatch-aggregator")
    hosts = [f"commwatch-aggregator-{i}.commwatch-shards.commwatch.svc" for i in range(3)]
    shards = {"name": "COMMWATCH_SHARDS", "value": ",".join(f"{host}:7460" for host in hosts)}
    assert shards in spec["containers"][0]["env"]
    old = mounted_secrets(kube, spec)
    assert is_valid_for(old, hosts[2], tmp_path)
    assert not is_valid_for(old, "watch.example", tmp_path)

    kube.install(VALUES | {"tls": {"extraNames": ["watch.example"]}})
    new = mounted_secrets(kube, spec)
    assert {name for name in new if new[name] != old[name]} == {"tls.crt", "tls.key"}
    assert is_valid_for(new, "watch.example", tmp_path)


def test_a_token_that_is_removed_is_replaced_alone(kube):
    old = kube.secret("commwatch", "commwatch-tokens")
    removal = json.dumps({"data": {"read": None}})
    kube.kubectl("patch", "-n", "commwatch", "secret/commwatch-tokens", "--patch", removal)
    kube.install(VALUES)
    new = kube.secret("commwatch", "commwatch-tokens")
    assert {name for name in old if new[name] != old[name]} == {"read"}


def test_nodes_and_sidecars_get_no_credential_that_reads(kube):
    server = mounted_secrets(kube, pod_of(kube, "statefulset/commwatch-aggregator"))
    node = mounted_secrets(kube, pod_of(kube, "daemonset/commwatch-agent"))
    sidecar = kube.secret("locked", "commwatch-sidecar")
    assert node["token"] == server["ingest"] != sidecar["token"]
    assert node["ca.crt"] == sidecar["ca.crt"] == server["ca.crt"]
    assert not {server[name] for name in ("read", "admin", "tls.key")} & {
        *node.values(),
        *sidecar.values(),
    }


def test_without_the_node_agent_it_runs_restricted_on_the_users_secrets(kube):
    kube.namespace("own", "restricted")
    tokens = {name: name * 8 for name in ("ingest", "read", "admin", "agent-metrics")}
    tls = kube.secret("commwatch", "commwatch-tls")
    for name, data in ("my-tokens", tokens), ("my-tls", tls), ("few", {"read": "x"}):
        metadata = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        kube.create("own", metadata | {"stringData": data})
    values = {"agent": {"enabled": False}, "join": {"policy": False}}
    values["tls"] = {"existingSecret": "my-tls"}
    refused = kube.install(values | {"auth": {"existingSecret": "few"}}, space="own", status=1)
    assert "the Secret few has no key ingest" in refused.stderr
    kube.install(values | {"auth": {"existingSecret": "my-tokens"}}, space="own")
    spec = pod_of(kube, "statefulset/commwatch-aggregator", "own")
    files = mounted_secrets(kube, spec, "own")
    assert (files["tls.key"], files["admin"]) == (tls["tls.key"], tokens["admin"])
    assert kube.get("own", "daemonsets")["items"] == []
    spec["volumes"].append({"name": "data", "emptyDir": {}})
    kube.create("own", labelled_pod(spec, None))


@pytest.mark.parametrize(
    "values",
    [{"replicas": 0}, {"replica": 2}, {"agent": {"ringsPath": "/tmp"}}, {"join": {"policy": "on"}}],
)
def test_the_schema_refuses_wrong_values(kube, values):
    refused = kube.run("helm", "template", CHART, "--values", "-", input=values, status=1)
    assert "schema" in refused.stderr


def test_a_labelled_pod_is_joined_and_keeps_what_it_had(kube):
    env = [{"name": "LD_PRELOAD", "value": "libtcmalloc.so"}, {"name": "PYTHONPATH", "value": "/a"}]
    spec = {
        "initContainers": [{"name": "fetch", "image": "fetch"}],
        "containers": [
            {"name": "a", "image": "a", "env": env},
            {"name": "b", "image": "b", "volumeMounts": [{"name": "own", "mountPath": "/data"}]},
            {"name": "c", "image": "c", "volumeMounts": [{"name": "own", "mountPath": MOUNTS[1]}]},
        ],
        "volumes": [{"name": "own", "emptyDir": {}}],
    }
    joined = kube.create("default", labelled_pod(spec))["spec"]
    assert names(joined["initContainers"]) == ["fetch", "commwatch-collectors"]
    assert [paths(each) for each in joined["containers"]] == [
        MOUNTS,
        ["/data", *MOUNTS],
        MOUNTS[1:2],
    ]
    assert joined["containers"][0]["env"] == env
    agents = pod_of(kube, "daemonset/commwatch-agent")
    assert joined["volumes"][-1]["hostPath"] == agents["volumes"][0]["hostPath"]


@pytest.mark.parametrize(
    "pod",
    [
        labelled_pod(PLAIN, None),
        labelled_pod(PLAIN, "false"),
        labelled_pod(PLAIN | {"os": {"name": "windows"}}),
        labelled_pod({"containers": [{"name": "commwatch-agent", "image": "a"}]}),
    ],
)
def test_other_pods_are_admitted_as_they_are(kube, pod):
    assert "initContainers" not in kube.create("default", pod)["spec"]


@pytest.mark.parametrize("space", ["default", "locked"])
def test_a_guaranteed_pod_stays_so(kube, space):
    spec = copy.deepcopy(LOCKED)
    spec["containers"][0]["resources"] = {"limits": {"cpu": "8", "memory": "1Gi"}}
    pod = kube.create(space, labelled_pod(spec))
    assert pod["spec"]["initContainers"] and pod["status"]["qosClass"] == "Guaranteed"


def test_a_restricted_namespace_gets_a_sidecar(kube):
    host = {"volumes": [{"name": "host", "hostPath": {"path": "/run/commwatch"}}]}
    pod = labelled_pod(LOCKED | host, None)
    refused = kube.kubectl("create", "-n", "locked", "-f", "-", input=pod, status=1)
    assert "violates PodSecurity" in refused.stderr

    kube.namespace("unlisted", "baseline")
    for space, join in ("locked", "true"), ("unlisted", "true"), ("default", "sidecar"):
        joined = kube.create(space, labelled_pod(LOCKED, join))["spec"]
        assert names(joined["initContainers"]) == ["commwatch-collectors", "commwatch-agent"]
        assert joined["initContainers"][1]["restartPolicy"] == "Always"
        assert joined["volumes"][-1]["secret"]["optional"]


@pytest.mark.parametrize(("mode", "space"), [("node", "default"), ("sidecar", "locked")])
def test_the_plain_patch_does_what_the_policy_does(kube, mode, space):
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}}
    job["spec"] = {"template": {"spec": LOCKED}}
    patch = kube.get("commwatch", "configmap/commwatch-join")["data"][mode]
    flags = ("--local", "-f", "-", "-o", "json", "--patch", patch.replace("CONTAINER", "trainer"))
    template = json.loads(kube.kubectl("patch", *flags, input=job).stdout)["spec"]["template"]
    by_patch = labelled_pod(template["spec"], template["metadata"]["labels"]["commwatch/join"])
    assert kube.create(space, by_patch)["spec"] == kube.create(space, labelled_pod(LOCKED))["spec"]


def templates_in(value):
    if isinstance(value, dict):
        yield from [value["template"]] if "template" in value else []
        for inner in value.values():
            yield from templates_in(inner)


@pytest.mark.parametrize(("name", "count"), [("indexed-job", 1), ("pytorchjob", 2), ("mpijob", 1)])
def test_the_pods_of_an_example_are_joined(kube, name, count):
    *_, job = yaml.safe_load_all((ROOT / f"deploy/examples/{name}.yaml").read_text())
    pods = [labelled_pod(each["spec"], None) for each in templates_in(job)]
    for pod, template in zip(pods, templates_in(job), strict=True):
        pod["metadata"] |= template.get("metadata", {})
    assert sum("initContainers" in kube.create("default", pod)["spec"] for pod in pods) == count


@pytest.mark.parametrize("name", ["indexed-job", "pytorchjob", "mpijob"])
def test_a_label_on_a_job_reaches_its_pods(kube, name):
    *_, job = yaml.safe_load_all((ROOT / f"deploy/examples/{name}.yaml").read_text())
    for template in templates_in(job):
        template.pop("metadata", None)
    job["metadata"]["labels"] = {"commwatch/join": "sidecar", "commwatch/job": "named", "a": "b"}

    def admit():
        """The server learns of a new kind a moment after its definition."""
        flags = ("-f", "-", "-o", "json", "--dry-run=server")
        return kube.kubectl("create", *flags, input=job, status=None).stdout

    handed = [
        each["metadata"]["labels"] for each in templates_in(json.loads(wait_for(admit, name)))
    ]
    assert len(handed) == len(list(templates_in(job))) > 0
    for labels in handed:
        assert (labels["commwatch/join"], labels["commwatch/job"]) == ("sidecar", "named")
        assert "a" not in labels

    job = json.loads(json.dumps(job))
    next(templates_in(job))["metadata"] = {"labels": {"commwatch/join": "false"}}
    kept = [
        each["metadata"]["labels"]["commwatch/join"] for each in templates_in(json.loads(admit()))
    ]
    assert kept == ["false"] + ["sidecar"] * (len(handed) - 1)


def test_prometheus_is_given_the_rules_and_the_right_credentials(kube, tmp_path):
    on = {"enabled": True, "labels": {"release": "prometheus"}}
    kube.install(VALUES | {"serviceMonitor": on, "prometheusRule": on})
    rules = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())
    assert kube.get("commwatch", "prometheusrule/commwatch")["spec"] == rules
    for workload, token in (
        ("statefulset/commwatch-aggregator", "read"),
        ("daemonset/commwatch-agent", "agent-metrics"),
    ):
        monitor = kube.get("commwatch", "servicemonitor", workload.split("/")[1])["spec"]
        selector = ",".join(map("=".join, monitor["selector"]["matchLabels"].items()))
        (service,) = kube.get("commwatch", "services", "-l", selector)["items"]
        (endpoint,) = monitor["endpoints"]
        assert endpoint["port"] in names(service["spec"]["ports"])
        served, tls = mounted_secrets(kube, pod_of(kube, workload)), endpoint["tlsConfig"]
        trusted = kube.secret("commwatch", tls["ca"]["secret"]["name"])["ca.crt"]
        assert is_valid_for(served | {"ca.crt": trusted}, tls["serverName"], tmp_path)
        shown = endpoint["authorization"]["credentials"]
        assert kube.secret("commwatch", shown["name"])[shown["key"]] == served[token]
