"""Shards behind TLS and tokens."""

import ipaddress

from cryptography import x509
from fleet_jobs import cards, training
from harness import wait_for, write_events
from locks import Caller, Certificate, new_token
from planted import pick
from shard_cluster import LiveJob, Shards, named

NEEDS = {
    "ShardQuery/Run": "read",
    "ShardQuery/Export": "read",
    "Shards/Greet": "admin",
    "Shards/Read": "admin",
}


class LockedShards(Shards):
    def __init__(self, cluster):
        super().__init__(cluster)
        self.folder = cluster.folder
        self.ca = Certificate(self.folder, "authority")
        self.tokens = {rights: new_token() for rights in ("ingest", "read", "admin", "read,admin")}
        lines = (f"token t{i} {r} {t}\n" for i, (r, t) in enumerate(self.tokens.items()))
        (self.folder / "access").write_text("".join(lines))

    def flags(self, rights):
        return Caller(self.ca, self.tokens[rights]).flags(self.folder)

    def cli(self, shard, rights):
        return Caller(self.ca, self.tokens[rights]).cli(self.addresses[shard], self.folder)

    def start_locked(self, shard, certified_as, peers=None):
        host = self.addresses[certified_as].split(":")[0]
        own = self.ca.server([x509.IPAddress(ipaddress.ip_address(host))])
        if peers is None:
            peers = [str(word).replace("--", "--shard-", 1) for word in self.flags("read,admin")]
        served = "--tls-cert", own.cert, "--tls-key", own.key, "--access", self.folder / "access"
        return self.start(shard, 2, *served, *peers)


def test_credentials_are_used_for_every_shard_and_only_for_a_verified_one(cluster):
    shards = LockedShards(cluster)
    shards.start_locked(0, certified_as=0)
    shards.start_locked(1, certified_as=2)
    reader = shards.cli(0, "read")
    agent = cluster.agent(shards.addresses[0], *shards.flags("ingest"))
    job = LiveJob(named("live", of2=1)).start(agent, agent).record(10)
    job.finish()
    agent.wait_for_output(f"{shards.addresses[1]}.*certificate")
    assert pick(reader.view("shards"), "state") == ["up", "down"]

    shards.kill(1)
    shards.start_locked(1, certified_as=1)
    wait_for(lambda: (reader.job(job.name) or {}).get("ops") == job.total, "the job")
    imported = named("imported", of2=0)
    events = write_events(cluster.folder / "events.jsonl", training(cards("a")))
    shards.cli(1, "ingest").run("import", events, "--job", imported)
    assert sorted(pick(shards.cli(1, "read").view("nodes"), "host")) == ["a", "node-0"]

    for right in "ingest", "read", "admin":
        for method, needed in NEEDS.items():
            caller = Caller(shards.ca, shards.tokens[right])
            code, _ = caller.call(shards.addresses[0], f"/commwatch.v1.{method}")
            assert (code == "PERMISSION_DENIED") == (right != needed), (right, method, code)


def test_a_shard_without_credentials_names_its_own_flags(cluster):
    shards = LockedShards(cluster)
    shards.start_locked(0, certified_as=0, peers=[])
    shards.start_locked(1, certified_as=1, peers=["--shard-tls-ca", shards.ca.cert])
    assert "give --shard-tls-ca" in shards.cli(0, "read").view("shards")[1]["reason"]
    reason = shards.cli(1, "read").view("shards")[0]["reason"]
    assert "give --shard-token-file or --shard-tls-cert" in reason
