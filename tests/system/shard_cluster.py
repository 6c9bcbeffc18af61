"""Shards on loopback addresses of their own, and jobs whose names the hash sends where we want."""

import ctypes
import itertools
import random
import signal
import struct

from harness import Client, wait_for
from obedient_job import ObedientJob
from planted import pick

XXHASH = ctypes.CDLL("libxxhash.so.0")
XXHASH.XXH3_64bits.restype = XXHASH.XXH64.restype = ctypes.c_uint64


def home(job, count):
    """The formula of docs/shards.md."""
    name = job.encode()
    digest = struct.pack("<Q", XXHASH.XXH3_64bits(name, ctypes.c_size_t(len(name))))
    return max(
        range(count), key=lambda i: XXHASH.XXH64(digest, ctypes.c_size_t(8), ctypes.c_uint64(i))
    )


def named(stem, **homes):
    """A job's name that has these homes: `of2=1` is shard 1 among two."""
    names = (f"{stem}-{number}" for number in itertools.count())
    return next(n for n in names if all(home(n, int(k[2:])) == v for k, v in homes.items()))


class Shards:
    def __init__(self, cluster):
        network = f"127.{random.randint(1, 254)}.{random.randint(0, 254)}"
        self.cluster, self.running = cluster, {}
        self.addresses = [f"{network}.{i + 1}:{random.randint(10000, 30000)}" for i in range(3)]

    def __getitem__(self, shard):
        return self.running[shard]

    def start(self, shard, of, *args):
        flags = ("--shards", ",".join(self.addresses[:of]), "--shard", f"pod-{shard}", *args)
        self.running[shard] = self.cluster.aggregator(
            *flags, data=f"shard-{shard}", listen=self.addresses[shard]
        )
        return self.running[shard]

    def start_all(self, count):
        for shard in range(count):
            self.start(shard, count)
        return self.await_states(*["up"] * count)

    def kill(self, shard):
        self.running.pop(shard).stop(signal.SIGKILL)

    def restart(self, shard, of):
        assert self.running.pop(shard).stop() == 0
        return self.start(shard, of)

    def await_states(self, *states):
        """Until every shard that runs sees these."""
        for shard in self.running.values():
            wait_for(lambda s=shard: pick(s.client.view("shards"), "state") == list(states), states)
        return self

    def client(self):
        return Client("--server", ",".join(self.addresses))

    def await_whole(self, job, shard):
        """Until the job has all its operations, on that shard and on no other."""

        def rows():
            found = [row for row in self.client().view("jobs") if row["job"] == job.name]
            return sum(pick(found, "ops")) >= job.total and found

        found = wait_for(rows, f"every operation of {job.name}")
        assert pick(found, "shard", "ops", "dropped") == [(shard, job.total, 0)]


class LiveJob(ObedientJob):
    def __init__(self, name):
        super().__init__()
        self.name = name

    def start(self, *agents, attempt=1):
        """A rank on each agent's node."""
        for agent in agents:
            self.start_rank(
                COMMWATCH_RINGS=agent.rings, COMMWATCH_JOB=self.name, COMMWATCH_ATTEMPT=attempt
            )
        return self

    def record(self, count):
        super().record(count)
        return self
