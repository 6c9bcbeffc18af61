"""Tokens and certificates that change under running daemons."""

import contextlib
import hashlib
import queue
import ssl

import grpc
import pytest
from harness import wait_for
from locks import Caller, Certificate, Locked, Secret, new_token
from test_agent import Job

JOBS = "/api/v1/jobs"


@pytest.fixture
def locked(cluster):
    return Locked(cluster)


@contextlib.contextmanager
def open_stream(api, caller, address):
    """A function that sends a request and waits for its acknowledgement, and the call."""
    requests = queue.SimpleQueue()
    with caller.channel(address) as channel:
        stub = api.Ingest(channel)
        acks = stub.Stream(iter(requests.get, None), metadata=caller.metadata, timeout=60)

        def exchange():
            requests.put(api.ingest.IngestRequest(id=1))
            assert next(acks).id == 1

        try:
            exchange()
            yield exchange, acks
        finally:
            requests.put(None)


def test_revoking_ends_the_streams_that_it_concerns(api, locked):
    other = new_token()
    locked.secret.update(access=f"{locked.access}token other ingest file:other", other=other)
    locked.process.wait_for_output("read 7 grants")
    with (
        open_stream(api, Caller(locked.ca, other), locked.address) as (_, by_token),
        open_stream(api, locked.caller("ingest", "cert"), locked.address) as (exchange, by_cert),
        open_stream(api, locked.caller("ingest"), locked.address) as (untouched, _),
    ):
        locked.secret.update(other=None)
        assert by_token.code() == grpc.StatusCode.UNAUTHENTICATED
        exchange()
        locked.secret.update(ca=Certificate(locked.folder, "next authority").cert)
        assert by_cert.code() == grpc.StatusCode.UNAUTHENTICATED
        untouched()


def test_a_broken_file_changes_nothing_and_no_secret_is_logged(locked):
    reader, fresh = locked.caller("read"), new_token()
    key = locked.secret["key"].read_text()
    with contextlib.closing(reader.connect(locked.http)) as kept_open:

        def status():
            kept_open.request("GET", JOBS, headers=dict(reader.metadata))
            with kept_open.getresponse() as response:
                return response.read() and response.status

        assert status() == 200
        locked.secret.update(access=f"\ntoken x {fresh} read\n", key=locked.ca.server().key)
        locked.process.wait_for_output(r"access:2: .*keeping the grants")
        locked.process.wait_for_output(r"is not the key of .*keeping the certificates")
        assert (status(), reader.get(locked.http, JOBS).status) == (200, 200)
        assert locked.cli("read").view("jobs") == []
        assert Caller(locked.ca, fresh).get(locked.http, JOBS).status == 401

        digest = hashlib.sha256(fresh.encode()).hexdigest()
        locked.secret.update(access=f"token x read sha256:{digest}")
        wait_for(lambda: status() == 401, "the old token to end")
    assert Caller(locked.ca, fresh).get(locked.http, JOBS).status == 200
    assert Caller(locked.ca, digest).get(locked.http, JOBS).status == 401
    log = locked.process.output()
    assert "refused 127.0.0.1:" in log and log.count("keeping the") == 2
    for secret in fresh, digest, *locked.tokens.values(), key.splitlines()[1]:
        assert secret[:12] not in log


def test_a_new_certificate_is_served_at_once(locked):
    ca = Certificate(locked.folder, "next authority")
    own, reader = ca.server(), Caller(ca, certificate=ca.client("one.read.test"))
    with pytest.raises(ssl.SSLCertVerificationError):
        reader.get(locked.http, JOBS)
    locked.secret.update(cert=own.cert, key=own.key, ca=ca.cert)
    wait_for(lambda: locked.process.output().count("read the certificate") == 2, "the change")
    assert reader.get(locked.http, JOBS).status == 200
    assert reader.cli(locked.address, locked.folder).view("jobs") == []
    assert "not from an authority" in locked.cli("read").run("jobs", status=1).stderr


def test_a_refused_agent_says_why_and_loses_nothing(cluster, locked):
    own = Secret(cluster.folder / "own", token=locked.tokens["ingest"])
    agent = cluster.agent(locked.address, "--tls-ca", locked.ca.cert, "--token-file", own["token"])
    locked.process.client = locked.cli("read")
    job = Job(agent.rings).start()
    try:
        job.record(100)
        job.wait_until_stored(locked.process)
        fresh = new_token()
        locked.secret.update(access=locked.access.replace(locked.tokens["ingest"], fresh))
        agent.wait_for_output("refused: the token is not known, or has been revoked")
        job.record(100)
        wait_for(lambda: list(cluster.folder.glob("*-spool/**/*.spool")), "the spool")
        assert locked.process.client.job("job")["ops"] == 200
        own.update(token=fresh)
        job.assert_exact(locked.process)
    finally:
        job.finish()
    for token in fresh, locked.tokens["ingest"]:
        assert token[:12] not in agent.output() + locked.process.output()


def test_a_refusal_is_logged_even_after_an_outage(cluster, locked):
    locked.process.stop()
    agent = cluster.agent(locked.address, *locked.caller("read").flags(cluster.folder))
    agent.wait_for_output("cannot reach")
    cluster.aggregator(*locked.server_flags(), listen=locked.address)
    agent.wait_for_output("lacks the right 'ingest'")
