"""Kills the daemons at seeded random points while a job runs, and cuts their connections.

COMMWATCH_LONG_FORM=1 makes it long, and COMMWATCH_SEED chooses another job and other faults.
"""

import contextlib
import os
import random
import signal
import time
from collections import Counter

import pytest
from harness import BIN, Client, wait_for
from planned_job import LONG_FORM, PlannedJob
from planned_rank import SLOW_RANK
from relay import Relay
from simulated import ask, counter

SEED = int(os.environ.get("COMMWATCH_SEED", 1))
KILLS = 250 if LONG_FORM else 16
NODES = ["node-a", "node-b"]
STEPS_PER_TURN = 12
TURNS_PER_RING = 30  # It would drop after 68, and is overwritten several times in the long form.
VIEWS = ["groups", "op-stats", "durations", "matrix", "overlap", "slow-cards", "steps", "incidents"]


class Victims:
    """An aggregator and two agents. None is waited for, so they are killed as they start too."""

    def __init__(self, cluster, relay):
        self.cluster, self.relay = cluster, relay
        self.client = Client("--server", f"unix:{relay.path}")
        self.running = {name: self.start(name) for name in ["aggregator", *NODES]}
        self.rings = [self.running[node].rings for node in NODES]
        self.faults = Counter()

    def start(self, name):
        if name in NODES:
            return self.cluster.agent(self.relay.address, node=name)
        flags = ["--data", self.cluster.folder / "data", "--listen", "127.0.0.1:0", "--http", "off"]
        return self.cluster.start(BIN / "commwatch-aggregator", *flags)

    def kill(self, names, down_s):
        for name in names:
            self.running[name].popen.kill()
        for name in names:
            assert self.running[name].popen.wait() == -signal.SIGKILL, self.running[name].output()
            self.faults["agents killed" if name in NODES else "aggregators killed"] += 1
        time.sleep(down_s)
        self.running |= {name: self.start(name) for name in names}

    def wait_until_ready(self):
        self.running["aggregator"].wait_for_output("listening on")

    def strike(self, chance):
        """Half of the blows fall within milliseconds of a request, while it is being committed."""
        is_aimed, fault = chance.random() < 0.5, chance.random()
        if is_aimed:
            self.relay.wait_for_batch(1)
        time.sleep(chance.uniform(0, 0.004 if is_aimed else 0.4))
        if fault < 0.15:
            self.relay.cut()
            self.faults["connections cut"] += 1
        else:
            names = chance.sample(sorted(self.running), chance.choice([1, 1, 1, 2, 3]))
            self.kill(names, down_s=chance.choice([0, 0, 0.3]))

    def lose_an_acknowledgement(self, job):
        """The aggregator has the data, the agents never hear of that, and they send it again."""
        self.wait_until_ready()
        job.record(1)
        job.wait_until_stored(self.client)
        repeated = counter(self.client, "batches_repeated")
        self.relay.swallows_answers = True
        job.record(1)
        job.wait_until_stored(self.client)
        self.relay.cut()
        wait_for(lambda: counter(self.client, "batches_repeated") > repeated, "the repeat")
        self.faults["acknowledgements lost"] += 1

    @property
    def kills(self):
        return self.faults["agents killed"] + self.faults["aggregators killed"]


def answers(client):
    """Without the times of day, in which two runs differ."""
    client.run("incidents", "job", "--exit-code", status=3)  # This waits for the detectors.
    return {
        view: [
            {name: value for name, value in row.items() if not name.endswith("_at")}
            for row in ask(client, view, "job")
        ]
        for view in VIEWS
    }


def undisturbed_answers(cluster, steps, slow_from):
    aggregator = cluster.aggregator(data="undisturbed")
    rings = [cluster.agent(aggregator.address, node=node).rings for node in NODES]
    with PlannedJob(*rings, seed=SEED, slow_from=slow_from) as job:
        job.record(steps)
        job.assert_exact(aggregator.client)
    return answers(aggregator.client)


@pytest.mark.heavy
def test_kills_and_cuts_change_neither_events_nor_answers(cluster):
    chance, slow_from = random.Random(SEED), KILLS * STEPS_PER_TURN // 3
    with contextlib.closing(Relay(cluster.folder / "data/socket")) as relay:
        victims = Victims(cluster, relay)
        how = {"seed": SEED, "slow_from": slow_from, "COMMWATCH_RING_SIZE": "1M"}
        with PlannedJob(*victims.rings, **how) as job:
            while victims.kills < KILLS:
                victims.lose_an_acknowledgement(job)
                for _ in range(TURNS_PER_RING):
                    if victims.kills < KILLS:
                        job.begin(STEPS_PER_TURN)
                        victims.strike(chance)
            victims.wait_until_ready()
            job.assert_exact(victims.client)
        found = answers(victims.client)
        for process in victims.running.values():
            assert process.stop() == 0

    assert [(row["kind"], row["ranks"]) for row in found["incidents"]] == [
        ("slow_rank", [SLOW_RANK])
    ]
    assert found == undisturbed_answers(cluster, job.steps, slow_from)
    print(f"\nseed {SEED}: {job.ops} operations came through", dict(victims.faults))
