#!/usr/bin/env python3
"""Keeps new jobs off the nodes that Alertmanager has a CommwatchNodeSuspect alert for.

A recipe to read, change and run from cron. It ends no job, passes over silenced alerts and never
gives a node back. Without --act it only prints what it would do.
"""

import argparse
import json
import shlex
import subprocess
import sys
import urllib.parse
import urllib.request
from typing import NamedTuple


class Scheduler(NamedTuple):
    """Commands that list all nodes, list those that take no jobs, and take one out."""

    nodes: str
    closed: str
    close: str


SCHEDULERS = {
    "kubernetes": Scheduler(
        "kubectl get nodes -o jsonpath={.items[*].metadata.name}",
        "kubectl get nodes --field-selector spec.unschedulable=true"
        " -o jsonpath={.items[*].metadata.name}",
        "kubectl cordon {node}",
    ),
    "slurm": Scheduler(
        "sinfo --noheader --Node --format=%N",
        "sinfo --noheader --Node --format=%N --states=drain",
        "scontrol update NodeName={node} State=DRAIN 'Reason=commwatch incident {incident}'",
    ),
}


def suspects(alertmanager: str) -> dict[str, str]:
    """An incident's id for each host."""
    query = {"filter": 'action="cordon"', "silenced": "false", "inhibited": "false"}
    url = f"{alertmanager.rstrip('/')}/api/v2/alerts?{urllib.parse.urlencode(query)}"
    with urllib.request.urlopen(url, timeout=30) as answer:
        labels = [alert["labels"] for alert in json.load(answer)]
    return {
        each["host"]: each["incident"]
        for each in labels
        if each["alertname"] == "CommwatchNodeSuspect"
    }


def listed(command: str) -> set[str]:
    return set(subprocess.check_output(shlex.split(command), text=True).split())


def cordon(hosts: dict[str, str], scheduler: Scheduler, most: int, act: bool) -> bool:
    """False if a host is left open."""
    nodes, closed = listed(scheduler.nodes), listed(scheduler.closed)
    is_done = True
    for host, incident in sorted(hosts.items()):
        # A job may call its host anything, so only the scheduler's own names reach a command.
        node = host if host in nodes else host.partition(".")[0]
        if node in closed:
            continue
        if node not in nodes or len(closed) >= most:
            reason = f"{len(closed)} nodes are out already" if node in nodes else "no such node"
            print(f"leaving {host!r} alone: {reason}", file=sys.stderr)
            is_done = False
            continue
        words = [word.format(node=node, incident=incident) for word in shlex.split(scheduler.close)]
        print(shlex.join(words) if act else f"would run: {shlex.join(words)}", flush=True)
        if act:
            subprocess.run(words, check=True)
        closed.add(node)
    return is_done


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", choices=SCHEDULERS)
    parser.add_argument("alertmanager", help="its URL, such as http://127.0.0.1:9093")
    parser.add_argument(
        "--most", type=int, default=2, help="stop once so many nodes are closed, by anybody (2)"
    )
    parser.add_argument("--act", action="store_true", help="run the commands")
    chosen = parser.parse_args()
    try:
        hosts = suspects(chosen.alertmanager)
        return 0 if cordon(hosts, SCHEDULERS[chosen.scheduler], chosen.most, chosen.act) else 1
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"cordon.py: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
