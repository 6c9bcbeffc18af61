"""The aggregator as other programs meet it: its command line, HTTP, and gRPC from the .proto."""

import contextlib
import http.client
import json
import queue
import signal
import socket

import grpc
import pytest
from harness import BIN, Cluster, write_events

JOB = "team a/llama"
OPS_EACH = 3000
ORIGIN_FILE = 12


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """An aggregator that holds JOB: two ranks whose all-reduces last 2 us and 3 us."""
    cluster = Cluster(tmp_path_factory.mktemp("served"))
    records = [
        {"type": "op", "op": "all_reduce", "group": "dp", "rank": rank, "seq": seq, "bytes": seq}
        | {"step": seq // 100, "start_ns": seq * 10000, "end_ns": seq * 10000 + 2000 + rank * 1000}
        for rank in range(2)
        for seq in range(OPS_EACH)
    ]
    with contextlib.closing(cluster):
        aggregator = cluster.aggregator()
        events = write_events(cluster.folder / "events.jsonl", records)
        aggregator.client.run("import", events, "--job", JOB)
        with connect(aggregator) as aggregator.channel:
            yield aggregator


def connect(aggregator):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(aggregator.address, options)


def fetch(aggregator, path, method="GET"):
    with contextlib.closing(http.client.HTTPConnection(aggregator.http, timeout=60)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        assert response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(response.read())


def run_view(api, channel, view, **parameters):
    request = api.query.QueryRequest(view=view, parameters=parameters, wait_for_analysis=True)
    pages = list(api.Query(channel).Run(request, timeout=60))
    names = [column.name for column in pages[0].columns]
    rows = [dict(zip(names, row.values, strict=True)) for page in pages for row in page.rows]
    return pages, rows


def assert_one_message(process, status, words):
    assert process.popen.wait(timeout=60) == status
    assert process.output().count("\n") == 1 and words in process.output()


@pytest.mark.parametrize("flag", ["--listen", "--http"])
def test_a_port_in_use_is_one_message(cluster, served, flag):
    flags = ["--data", cluster.folder / "data", "--listen", "127.0.0.1:0", "--http", "off"]
    second = cluster.start(BIN / "commwatch-aggregator", *flags, flag, served.address)
    assert_one_message(second, 1, f"{served.address}: Address already in use")


def test_the_default_http_port_is_optional(cluster):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Then it is taken already.
            stack.enter_context(socket.create_server(("127.0.0.1", 7461)))
        variables = {"COMMWATCH_DATA": cluster.folder / "data", "COMMWATCH_LISTEN": "127.0.0.1:0"}
        aggregator = cluster.start(BIN / "commwatch-aggregator", env=variables)
        aggregator.wait_for_output("listening on")
    assert aggregator.stop(signal.SIGINT) == 0
    assert "without HTTP" in aggregator.output()


def test_an_unusable_folder_or_address_is_one_message(cluster):
    def start(data, listen="127.0.0.1:0"):
        flags = ["--data", data, "--listen", listen, "--http", "off"]
        return cluster.start(BIN / "commwatch-aggregator", *flags)

    cluster.aggregator()
    assert_one_message(start("/dev/null/data"), 1, "/dev/null/data")
    assert_one_message(start(cluster.folder / "data"), 1, str(cluster.folder / "data"))
    assert_one_message(start(cluster.folder / "other", "7460"), 2, "expected HOST:PORT")


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("op-stats?job=team%20a/llama", ["op-stats", JOB]),
        ("ops?job=team+a%2Fllama&step=3:4&rank=1", ["ops", JOB, "--step", "3:4", "--rank", "1"]),
        ("matrix?job=team+a/llama&inner", ["matrix", JOB, "--inner"]),
    ],
)
def test_http_gives_what_the_cli_does(served, path, command):
    rows = served.client.view(*command)
    assert rows and fetch(served, f"/api/v1/{path}") == (200, rows)


@pytest.mark.parametrize(
    ("method", "path", "status", "words"),
    [
        ("GET", "/api/v1/ops?job=%22%FF", 404, '"?'),
        ("GET", "/api/v1/opz", 404, "opz"),
        ("GET", "/elsewhere", 404, "/elsewhere"),
        ("GET", "/api/v1/ops", 400, "job"),
        ("GET", "/api/v1/ops?job=team+a/llama&step=soon", 400, "soon"),
        ("POST", "/api/v1/jobs", 405, "GET"),
    ],
)
def test_http_errors_are_json(served, method, path, status, words):
    answer = fetch(served, path, method)
    assert answer[0] == status and words in answer[1]["error"]
    assert fetch(served, "/healthz") == (200, {"status": "ok"})


def test_a_generated_client_runs_queries(api, served):
    _, rows = run_view(api, served.channel, "op-stats", job=JOB)
    assert sorted((row["rank"].integer, row["total_us"].real) for row in rows) == [
        (0, 2 * OPS_EACH),
        (1, 3 * OPS_EACH),
    ]
    pages, rows = run_view(api, served.channel, "ops", job=JOB)
    assert len(pages) > 1
    assert sum(row["bytes"].integer for row in rows) == OPS_EACH * (OPS_EACH - 1)

    views = api.Query(served.channel).Describe(api.query.DescribeRequest(), timeout=60).views
    (ops,) = [view for view in views if view.name == "ops"]
    assert ops.columns == pages[0].columns
    assert {"job", "step"} <= {parameter.name for parameter in ops.parameters}

    for view, code in ("ops", "NOT_FOUND"), ("opz", "INVALID_ARGUMENT"):
        with pytest.raises(grpc.RpcError) as failure:
            run_view(api, served.channel, view, job="other")
        assert failure.value.code().name == code


def test_garbage_is_refused_and_the_stream_goes_on(api, served):
    source = api.ingest.Source(id=1, job="garbage", origin=ORIGIN_FILE)
    bad_block = api.ingest.IngestRequest(id=2, batches=[{"source": source, "block": b"\xff" * 99}])
    requests = [b"\xff" * 99, bad_block.SerializeToString(), b"\x08\x03"]
    stream = served.channel.stream_stream(
        "/commwatch.v1.Ingest/Stream", response_deserializer=api.ingest.Ack.FromString
    )
    acks = stream(iter(requests), timeout=60)
    assert [(ack.id, bool(ack.refusal)) for ack in acks] == [(0, True), (2, True), (3, False)]


def test_many_streams_at_once_and_a_stop_under_them(api, served, cluster):
    export = api.query.QueryRequest(parameters={"job": JOB})
    blocks = [page.block for page in api.Query(served.channel).Export(export, timeout=60)]
    aggregator = cluster.aggregator()
    with contextlib.ExitStack() as stack:
        channels = [stack.enter_context(connect(aggregator)) for _ in range(20)]
        streams = []
        for number in range(200):
            requests = queue.SimpleQueue()
            stack.callback(requests.put, None)
            # Each channel has a job, which its first two streams both send.
            job = f"copy-{number % len(channels)}"
            source = api.ingest.Source(id=100 + number, job=job, origin=ORIGIN_FILE)
            batches = [{"source": source, "block": block} for block in blocks if number < 40]
            requests.put(api.ingest.IngestRequest(id=number, batches=batches))
            stub = api.Ingest(channels[number % len(channels)])
            streams.append(stub.Stream(iter(requests.get, None), timeout=60))
        assert [next(acks) for acks in streams] == [api.ingest.Ack(id=n) for n in range(200)]
        _, rows = run_view(api, channels[0], "jobs")
        assert [row["ops"].integer for row in rows] == [2 * OPS_EACH] * len(channels)

        assert aggregator.stop() == 0
        assert {acks.code().name for acks in streams} == {"UNAVAILABLE"}
