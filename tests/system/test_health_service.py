"""gRPC's standard health service. The bytes are the standard's, and not made from our .proto."""

import contextlib

import grpc
import pytest
from harness import Cluster
from locks import Caller, Locked
from namespaces import Disk

SERVING, NOT_SERVING, SERVICE_UNKNOWN = b"\x08\x01", b"\x08\x02", b"\x08\x03"
INGEST = "commwatch.v1.Ingest"


def request(service):
    return b"\x0a" + bytes([len(service)]) + service.encode() if service else b""


def connect(aggregator):
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(aggregator.address, options)


def check(channel, service=""):
    return channel.unary_unary("/grpc.health.v1.Health/Check")(request(service), timeout=60)


def watch(channel, service=""):
    return channel.unary_stream("/grpc.health.v1.Health/Watch")(request(service), timeout=120)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("health"))) as cluster:
        aggregator = cluster.aggregator()
        with connect(aggregator) as aggregator.channel:
            yield aggregator


@pytest.mark.parametrize("service", ["", INGEST, "commwatch.v1.Query", "commwatch.v1.Admin"])
def test_every_service_is_serving(served, service):
    assert check(served.channel, service) == SERVING


def test_an_unknown_service_fails_a_check_and_not_a_watch(served):
    with pytest.raises(grpc.RpcError) as failure:
        check(served.channel, "commwatch.v1")
    assert failure.value.code() == grpc.StatusCode.NOT_FOUND
    stream = watch(served.channel, "commwatch.v1")
    assert next(stream) == SERVICE_UNKNOWN
    assert check(served.channel) == SERVING and stream.is_active()
    stream.cancel()


def test_a_malformed_request_is_refused(served):
    with pytest.raises(grpc.RpcError) as failure:
        served.channel.unary_unary("/grpc.health.v1.Health/Check")(b"\x0a\x7fshort", timeout=60)
    assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_watchers_hold_no_worker_and_are_told_of_a_stop(cluster):
    aggregator = cluster.aggregator()
    with connect(aggregator) as channel:
        streams = [watch(channel) for _ in range(50)]
        assert [next(stream) for stream in streams] == [SERVING] * 50
        assert aggregator.client.view("jobs") == []
        assert aggregator.stop() == 0
        for stream in streams:
            assert next(stream) == NOT_SERVING
            with pytest.raises(grpc.RpcError) as end:
                next(stream)
            assert end.value.code() == grpc.StatusCode.UNAVAILABLE


def test_a_stranger_may_ask(cluster):
    locked = Locked(cluster)
    with Caller(locked.ca).channel(locked.address) as channel:
        assert check(channel, INGEST) == SERVING and next(watch(channel)) == SERVING


@pytest.mark.heavy
def test_a_full_disk_stops_ingest_alone_until_there_is_room(cluster):
    with contextlib.closing(Disk(cluster.folder, 40, in_memory=True)) as disk:
        aggregator = cluster.aggregator(data=disk.path / "data")
        with connect(aggregator) as channel:
            stream = watch(channel, INGEST)
            assert next(stream) == SERVING
            disk.fill(leaving=1 << 20)
            assert next(stream) == check(channel, INGEST) == NOT_SERVING
            assert check(channel) == SERVING
            disk.make_room()
            assert next(stream) == SERVING
