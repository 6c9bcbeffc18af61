"""A real Prometheus and Alertmanager on loopback, with the configuration that we ship."""

import json
import os
import re
import shutil
import socket
import subprocess
import threading
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml
from harness import ROOT, wait_for
from scrapes import fetch

SHIPPED, UNPACKED = ROOT / "deploy/prometheus", ROOT / ".venv/prometheus/usr"
# Else the rules wait a second before they fire, where they would wait minutes.
RULES_AS_SHIPPED = bool(os.environ.get("COMMWATCH_RULES_AS_SHIPPED"))


def tool(name):
    found = shutil.which(name, path=f"{UNPACKED}/bin:{os.environ['PATH']}")
    return found or pytest.skip(f"{name} is missing; './run heavy' fetches it")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def wait_until_ready(process, url):
    def is_ready():
        assert process.popen.poll() is None, process.output()
        try:
            return fetch(url + "/-/ready")[0] == 200
        except OSError:
            return False

    wait_for(is_ready, url)


class Webhook(ThreadingHTTPServer):
    """Keeps every alert that Alertmanager delivers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.alerts += message["alerts"]
            self.send_response(200)
            self.end_headers()

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.alerts = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def wait_for(self, name, status="firing"):
        def delivered():
            return [
                alert
                for alert in self.alerts
                if (alert["labels"]["alertname"], alert["status"]) == (name, status)
            ]

        return wait_for(delivered, f"{name} to be {status}", limit_s=300)[0]


def alertmanager_command():
    """Debian's build reads its templates from /usr/share, so an unpacked one gets its own."""
    program = tool("prometheus-alertmanager")
    if not program.startswith(str(UNPACKED)):
        return [program]
    private = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*private, "true"]).returncode:
        pytest.skip("Alertmanager needs a mount namespace, or to be installed")
    script = 'mount --bind "$0" /usr/share && exec "$@"'
    return [*private, "sh", "-c", script, UNPACKED / "share", program]


def start_alertmanager(cluster, webhook):
    """Returns its address."""
    text = (SHIPPED / "alertmanager.yml").read_text()
    config = yaml.safe_load(text.replace(":5001", f":{webhook.server_port}"))
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    path, address = cluster.folder / "alertmanager.yml", free_address()
    path.write_text(yaml.safe_dump(config))
    process = cluster.start(
        *(*alertmanager_command(), f"--config.file={path}", "--cluster.listen-address="),
        *(f"--storage.path={cluster.folder}/alertmanager", f"--web.listen-address={address}"),
    )
    wait_until_ready(process, f"http://{address}")
    return address


class Prometheus:
    def __init__(self, cluster, alertmanager, aggregators, agents):
        config = yaml.safe_load((SHIPPED / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        lists = [*config["alerting"]["alertmanagers"], *config["scrape_configs"]]
        for each, targets in zip(lists, [[alertmanager], aggregators, agents], strict=True):
            each["static_configs"] = [{"targets": targets}]
        rules = (SHIPPED / "alerts.yml").read_text()
        if not RULES_AS_SHIPPED:
            rules = re.sub(r"for: [12]m", "for: 1s", rules)
        (cluster.folder / "alerts.yml").write_text(rules)
        path, address = cluster.folder / "prometheus.yml", free_address()
        path.write_text(yaml.safe_dump(config))
        process = cluster.start(
            *(tool("prometheus"), f"--config.file={path}", f"--web.listen-address={address}"),
            f"--storage.tsdb.path={cluster.folder}/prometheus",
        )
        self.url = f"http://{address}"
        wait_until_ready(process, self.url)

    def ask(self, what, **parameters):
        status, text = fetch(f"{self.url}/api/v1/{what}?{urllib.parse.urlencode(parameters)}")
        assert status == 200, (parameters, text)
        return json.loads(text)["data"]

    def query(self, expression):
        return self.ask("query", query=expression)["result"]
