"""From a live job to a person: a real Prometheus, Alertmanager and promtool on what we ship."""

import json
import os
import re
import subprocess
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import pytest
from fleet_jobs import cards, training
from harness import BIN, MPIRUN, ROOT, TEST, Cluster, wait_for
from planted import Job, pick
from scrapes import DIRECT, Scrape, fetch, http_of

monitoring = pytest.importorskip("monitoring")
pytestmark = pytest.mark.heavy

SHIPPED, tool = monitoring.SHIPPED, monitoring.tool
NODES, EACH, SLOW = ["node-a", "node-b"], 4, 5
DASHBOARD = json.loads((ROOT / "deploy/grafana/commwatch.json").read_text())

# Lists three nodes, of which the file `closed` names those that are out.
KUBECTL = """#!/bin/sh
case "$*" in
*unschedulable*) cat closed ;;
get*) echo n1 n2 n3 ;;
cordon*) echo "$2" >>closed ;;
esac
"""


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Eight MPI ranks on two nodes, of which one is slow; a third node that is about to fail; and
    an imported capture with a slow link, which nobody should hear of."""
    cluster = Cluster(tmp_path_factory.mktemp("prometheus"))
    with monitoring.Webhook() as webhook:
        try:
            yield start_site(cluster, webhook)
        finally:
            (cluster.folder / "stop").touch()
            cluster.close()


def start_site(cluster, webhook):
    server = cluster.aggregator()
    agents = [
        cluster.agent(server.address, "--http", "127.0.0.1:0", node=node)
        for node in [*NODES, "node-c"]
    ]
    train = [TEST / "train-openmpi", "--step-ms", 100, "--slow-rank", SLOW, "--slow-ms", 400]
    train += ["--until-file", cluster.folder / "stop"]
    launches = [
        [":", "-np", EACH, BIN / "commwatch", "run", "--job", "a/b", "--rings", agent.rings, *train]
        for agent in agents[:2]
    ]
    cluster.start(*MPIRUN["openmpi"], *launches[0][1:], *launches[1])
    wait_for(lambda: Scrape(server)("hosts", state="ok") == 3, "the agents")
    agents.pop().popen.kill()
    Job(server.client, "old", cluster.folder).add(
        training(cards("n1", "n2"), slow_link=3, extra=500)
    )
    alertmanager = monitoring.start_alertmanager(cluster, webhook)
    targets = [http_of(agent).removeprefix("http://") for agent in agents]
    prometheus = monitoring.Prometheus(cluster, alertmanager, [server.http], targets)
    return SimpleNamespace(**locals())


def test_the_tools_accept_the_configuration_and_the_rules_pass_their_tests():
    check(tool("promtool"), "check", "config", SHIPPED / "prometheus.yml")
    check(tool("promtool"), "check", "rules", "--lint-fatal", SHIPPED / "alerts.yml")
    check(tool("promtool"), "test", "rules", Path(__file__).with_name("alerts_test.yml"))
    check(tool("amtool"), "check-config", SHIPPED / "alertmanager.yml")


def test_the_slow_rank_reaches_a_webhook_with_links_that_work(site):
    alert = site.webhook.wait_for("CommwatchSlowRank")
    assert pick([alert["labels"]], "training_job", "rank", "host") == [("a/b", str(SLOW), "node-b")]
    assert alert["annotations"]["summary"].startswith(f"Rank {SLOW} on node-b")
    incidents = json.loads(fetch(alert["annotations"]["incident_url"])[1])
    assert pick(incidents, "id", "ranks") == [(alert["labels"]["incident"], [SLOW])]
    assert fetch(alert["annotations"]["runbook_url"])[1].startswith("## CommwatchSlowRank\n")

    assert site.prometheus.query('commwatch_incident_lost_device_seconds{training_job="old"} > 60')
    assert site.prometheus.query('ALERTS{training_job="old"}') == []


def test_a_killed_agent_reaches_the_webhook(site):
    assert site.webhook.wait_for("CommwatchAgentSilent")["labels"]["host"] == "node-c"
    assert len(site.prometheus.query('ALERTS{alertname="CommwatchAgentSilent"}')) == 1


def test_promtool_accepts_the_metrics_and_the_manual_lists_them(site):
    site.webhook.wait_for("CommwatchAgentSilent")
    served = set()
    for daemon in site.server, site.agents[0]:
        text = Scrape(daemon).text
        check(tool("promtool"), "check", "metrics", input=text)
        served |= set(re.findall(r"# TYPE commwatch_(\w+)", text))
    manual = (ROOT / "docs/prometheus.md").read_text()
    assert served <= set(re.findall(r"`(?:commwatch_)?(\w+)`", manual))
    used = set(re.findall(r"\bcommwatch_(\w+)", (SHIPPED / "alerts.yml").read_text()))
    assert used - {"url"} <= served
    groups = site.prometheus.ask("rules")["groups"]
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}


def test_every_query_of_the_dashboard_has_an_answer(site):
    site.webhook.wait_for("CommwatchSlowRank")
    variable = DASHBOARD["templating"]["list"][1]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert site.prometheus.ask(f"label/{label}/values", **{"match[]": metric}) == ["a/b", "old"]
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(targets) > 20
    for target in targets:
        query = target["expr"].replace("$training_job", variable["allValue"])
        query = query.replace("$__rate_interval", "1m")
        answer = wait_for(lambda query=query: site.prometheus.query(query), query)
        assert set(re.findall("{{(.*?)}}", target.get("legendFormat", ""))) <= set(
            answer[0]["metric"]
        )


def test_the_recipe_cordons_known_nodes_up_to_its_limit(cluster):
    def cordon(*flags):
        command = [SHIPPED / "cordon.py", "kubernetes", url, *flags]
        env = {"PATH": f"{cluster.folder}:{os.defpath}"}
        done = subprocess.run(command, env=env, cwd=cluster.folder, capture_output=True, text=True)
        return done.stdout + done.stderr, (cluster.folder / "closed").read_text().split()

    (cluster.folder / "closed").touch()
    (cluster.folder / "kubectl").write_text(KUBECTL)
    (cluster.folder / "kubectl").chmod(0o755)
    suspect = {"alertname": "CommwatchNodeSuspect", "action": "cordon", "incident": "1f"}
    alerts = [{"labels": suspect | {"host": host}} for host in ["--all", "n1.example", "n3"]]
    alerts.append({"labels": {"alertname": "CommwatchSlowRank", "host": "n2"}})
    with monitoring.Webhook() as webhook:
        url = "http://" + monitoring.start_alertmanager(cluster, webhook)
        headers = {"Content-Type": "application/json"}
        DIRECT.open(
            urllib.request.Request(url + "/api/v2/alerts", json.dumps(alerts).encode(), headers)
        ).close()
        said, closed = cordon()
        assert closed == [] and "would run: kubectl cordon n3" in said
        said, closed = cordon("--act", "--most", "1")
        assert closed == ["n1"] and "'n3' alone: 1 nodes are out already" in said
        said, closed = cordon("--act", "--most", "9")
        assert closed == ["n1", "n3"] and "'--all' alone: no such node" in said


def test_the_alert_is_resolved_when_the_job_ends(site):
    firing = site.webhook.wait_for("CommwatchSlowRank")
    (site.cluster.folder / "stop").touch()
    assert site.webhook.wait_for("CommwatchSlowRank", "resolved")["labels"] == firing["labels"]
