"""Who may do what, with tokens and with certificates, over gRPC and HTTP."""

import base64
import contextlib
import json
import re
import ssl

import pytest
from cryptography import x509
from harness import ROOT, Client, Cluster, write_events
from locks import RIGHTS, Caller, Certificate, Locked, new_token

KINDS = ["token", "certificate"]
RIGHT_OF_SERVICE = {"Ingest": "ingest", "Query": "read", "Admin": "admin", "Health": None}
RIGHT_OF_BENCH = {"Import": "ingest", "Describe": "ingest", "Delete": "admin"}
REFUSALS = {"UNAUTHENTICATED", "PERMISSION_DENIED"}
DESCRIBE = "/commwatch.v1.Query/Describe"
OPS = 50
ORIGIN_FILE = 12


def methods():
    """Every method of the .proto files, with the right that it should need."""
    for path in sorted(ROOT.glob("proto/*.proto")):
        text = path.read_text()
        package = re.search(r"^package (\S+);", text, re.M)[1]
        for service, body in re.findall(r"^service (\w+) \{(.*?)^\}", text, re.M | re.S):
            for name in re.findall(r"^\s*rpc (\w+)", body, re.M):
                if service == "Bench":
                    yield f"/{package}.{service}/{name}", RIGHT_OF_BENCH[name]
                elif not service.startswith("Shard"):  # A lone aggregator does not serve those.
                    yield f"/{package}.{service}/{name}", RIGHT_OF_SERVICE[service]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """It holds the job `first`."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("rights"))) as cluster:
        locked = Locked(cluster)
        op = {"type": "op", "op": "barrier", "group": "g", "rank": 0}
        ops = [op | {"seq": n, "start_ns": 10 * n, "end_ns": 10 * n + 5} for n in range(OPS)]
        locked.events = write_events(cluster.folder / "events.jsonl", ops)
        locked.cli("ingest").run("import", locked.events, "--job", "first")
        yield locked


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("right", RIGHTS)
def test_a_right_opens_its_methods_and_no_others(locked, right, kind):
    caller = locked.caller(right, kind)
    for method, needed in methods():
        code, details = caller.call(locked.address, method)
        if needed in (right, None):
            assert code not in REFUSALS | {"UNAVAILABLE", "UNIMPLEMENTED"}, method
        else:
            assert code == "PERMISSION_DENIED" and f"lacks the right '{needed}'" in details, method


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("right", RIGHTS)
def test_http_is_for_readers(locked, right, kind):
    caller = locked.caller(right, kind)
    response = caller.get(locked.http, "/api/v1/op-stats?job=first")
    if right == "read":
        assert (response.status, json.loads(response.text)[0]["count"]) == (200, OPS)
    else:
        assert response.status == 403 and "lacks the right 'read'" in response.text


def test_a_stranger_gets_health_alone(locked):
    stranger = Caller(locked.ca)
    for method, needed in methods():
        assert (stranger.call(locked.address, method)[0] == "UNAUTHENTICATED") == bool(needed)
    for path in "/api/v1/jobs", "/api/v1/ops?job=none", "/metrics", "/x", "/healthz/../api/v1/jobs":
        response = stranger.get(locked.http, path)
        assert response.status == 401 and "Bearer" in response.getheader("WWW-Authenticate")
    assert stranger.get(locked.http, "/healthz").status == 200


def test_false_credentials_are_refused_with_the_reason(locked):
    ca, token, name = locked.ca, locked.tokens["read"], "one.read.test"
    namesake = Certificate(locked.folder, "authority")
    server = ca.server(names=[x509.DNSName(name)])
    for shown, reason in [
        (new_token(), "not known"),
        (token[:-1], "not known"),
        (token + "0", "not known"),
        (namesake.client(name), "not from an authority"),
        (ca.client("one.ingest.test").client(name), "the certificate is not"),
        (ca.client(name, days=(-2, -1)), "has expired"),
        (ca.client(name, days=(1, 2)), "not valid yet"),
        (server, "not meant for a client"),
        (ca.client("one.read.test.other"), "has no rights"),
        (ca.client("one.read.test\0.other"), "has no rights"),
        (ca.client("x", names=[x509.DNSName("one.read.test\0.other")]), "has no rights"),
    ]:
        caller = Caller(ca, shown) if isinstance(shown, str) else Caller(ca, certificate=shown)
        code, details = caller.call(locked.address, DESCRIBE)
        assert code == "UNAUTHENTICATED" and reason in details
        response = caller.get(locked.http, "/api/v1/jobs")
        assert response.status == 401 and reason in response.text


def test_any_name_counts_and_so_does_a_chain(locked):
    ca = locked.ca
    for certificate in [
        ca.client("x", names=[x509.DNSName("y"), x509.DNSName("two.read.test")]),
        ca.client("x", names=[x509.UniformResourceIdentifier("spiffe://ns/sa.read.test")]),
        Certificate(locked.folder, "intermediate", ca).client("one.read.test"),
    ]:
        caller = Caller(ca, certificate=certificate)
        assert caller.call(locked.address, DESCRIBE)[0] == "OK"
        assert caller.get(locked.http, "/api/v1/jobs").status == 200


def test_a_browser_gives_the_token_as_its_password(locked):
    def status(password):
        pair = base64.b64encode(f"anyone:{password}".encode()).decode()
        return (
            Caller(locked.ca).get(locked.http, "/api/v1/jobs", Authorization=f"Basic {pair}").status
        )

    assert [status(locked.tokens["read"]), status(new_token()), status("")] == [200, 401, 401]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_plain_text_and_old_tls_are_not_served(locked):
    plain = Caller(token=locked.tokens["read"])
    assert plain.call(locked.address, DESCRIBE)[0] == "UNAVAILABLE"
    with pytest.raises(Exception, match="closed|reset|\x15"):
        plain.get(locked.http, "/api/v1/jobs")
    for address in locked.address, locked.http:
        connection = Caller(locked.ca).connect(address)
        connection._context.set_ciphers("ALL:@SECLEVEL=0")
        connection._context.minimum_version = ssl.TLSVersion.TLSv1
        connection._context.maximum_version = ssl.TLSVersion.TLSv1_1
        with pytest.raises((ssl.SSLError, ConnectionError)):
            connection.connect()


@pytest.mark.parametrize("kind", KINDS)
def test_the_cli_shows_its_credentials(locked, kind):
    locked.cli("ingest", kind).run("import", locked.events, "--job", kind)
    assert locked.cli("read", kind).job(kind)["ops"] == OPS
    assert "lacks the right 'read'" in locked.cli("ingest", kind).run("jobs", status=1).stderr
    refused = locked.cli("read", kind).run("import", locked.events, "--job", "no", status=1)
    assert "lacks the right 'ingest'" in refused.stderr
    assert not locked.cli("read").job("no")


def test_the_cli_says_what_is_missing(locked):
    def complaint(caller, *flags):
        done = caller.cli(locked.address, locked.folder).run("jobs", *flags, status=1)
        assert done.stderr.count("\n") == 1
        return done.stderr

    reader = locked.caller("read")
    assert "give --tls-ca" in complaint(Caller())
    assert "give --token-file or --tls-cert" in complaint(Caller(locked.ca))
    assert "not from an authority" in complaint(Caller(Certificate(locked.folder, "other")))
    assert "for another name" in complaint(reader, "--tls-server-name", "other.test")
    assert "No such file" in complaint(reader, "--token-file", locked.folder / "none")
    assert "holds no certificate" in complaint(reader, "--tls-ca", locked.events)
    locked.cli("read").run("jobs", "--tls-server-name", "monitor.test")


def test_the_stores_owner_needs_no_credentials(locked):
    assert Client("--data", locked.folder / "data").job("first")["ops"] == OPS


def test_a_generated_client_streams_and_queries_over_tls(api, locked):
    reader, writer = locked.caller("read", "certificate"), locked.caller("ingest")
    with reader.channel(locked.address) as reading, writer.channel(locked.address) as writing:
        query = api.Query(reading)
        pages = query.Export(api.query.QueryRequest(parameters={"job": "first"}), timeout=60)
        source = api.ingest.Source(id=7, job="copy", origin=ORIGIN_FILE)
        batches = [{"source": source, "block": page.block} for page in pages]
        requests = [api.ingest.IngestRequest(id=1, batches=batches)]
        acks = api.Ingest(writing).Stream(iter(requests), metadata=writer.metadata, timeout=60)
        assert [(ack.id, ack.refusal) for ack in acks] == [(1, "")]
        request = api.query.QueryRequest(
            view="op-stats", parameters={"job": "copy"}, wait_for_analysis=True
        )
        (page, *_) = query.Run(request, timeout=60)
    row = dict(zip([column.name for column in page.columns], page.rows[0].values, strict=True))
    assert row["count"].integer == OPS
