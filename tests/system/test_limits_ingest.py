"""gRPC ingest at each limit of docs/limits.md, and just past it, with blocks written by hand."""

import contextlib
import itertools
import re
import struct

import grpc
import pytest
from harness import Cluster, wait_for
from test_server import ORIGIN_FILE, connect

MIB = 2**20
MEMBER, STEP, UNKNOWN = 2, 3, 99  # Tables.
RANK, START, END, GROUP, STEP_NUMBER, SIZE = 3, 4, 5, 6, 6, 8  # Columns.
SOURCES = itertools.count(1)


def uint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + uint(number >> 7)


def sized(data):
    return uint(len(data)) + data


def section(table, rows, constants=()):
    columns = b"".join(uint(tag) + sized(b"\2" + uint(2 * value)) for tag, value in constants)
    return uint(table) + sized(uint(rows) + columns)


def block(*sections, texts=()):
    return b"\1\0" + uint(len(texts)) + b"".join(map(sized, texts)) + b"".join(sections)


def member(rank=0, size=1, group=b"g"):
    return block(section(MEMBER, 1, [(RANK, rank), (GROUP, 0), (SIZE, size)]), texts=[group])


def rows(count, table=STEP):
    columns = [(RANK, 0), (START, 1), (END, 1), (STEP_NUMBER, 1)]
    sizes = [min(2048, count - done) for done in range(0, count, 2048)]
    return block(*(section(table, size, columns) for size in sizes))


def inflating(size):
    """A zstd frame (RFC 8878) of a section that is all zeros: one raw block, and then runs."""
    zeros = size - 2 - len(uint(size - 6))
    start = b"\0" + uint(UNKNOWN) + uint(zeros)
    runs = [min(2**17, zeros - done) for done in range(0, zeros, 2**17)]
    frame = struct.pack("<IBI", 0xFD2FB528, 0xA0, size)
    frame += (len(start) << 3).to_bytes(3, "little") + start
    for left, run in zip(reversed(range(len(runs))), runs, strict=True):
        frame += (run << 3 | 2 | (left == 0)).to_bytes(3, "little") + b"\0"
    return b"\1\1" + frame


class Peer:
    def __init__(self, messages, aggregator, channel):
        self.messages, self.aggregator, self.stub = messages, aggregator, messages.Ingest(channel)

    def request(self, *blocks, **source):
        number = next(SOURCES)
        source = {"id": number, "job": f"job-{number}", "origin": ORIGIN_FILE} | source
        self.job = source["job"]
        batches = [{"source": source, "block": each} for each in blocks]
        return self.messages.ingest.IngestRequest(id=1, batches=batches)

    def refusal_of(self, request):
        (ack,) = self.stub.Stream(iter([request]), timeout=60)
        return ack.refusal

    def assert_takes(self, *blocks, **source):
        assert self.refusal_of(self.request(*blocks, **source)) == ""
        assert self.aggregator.client.job(self.job)["dropped"] == 0

    def assert_refuses(self, words, *blocks, **source):
        refusal = self.refusal_of(self.request(*blocks, **source))
        assert words in refusal and self.job[:64] in refusal


@pytest.fixture(scope="module")
def peer(tmp_path_factory, api):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("limits"))) as cluster:
        aggregator = cluster.aggregator()
        with connect(aggregator) as channel:
            yield Peer(api, aggregator, channel)


def test_records_in_a_batch(peer):
    peer.assert_takes(rows(65536))
    peer.assert_refuses("the limit of 65536", rows(65537))
    assert peer.aggregator.client.job(peer.job) is None


def test_the_log_names_the_peer(peer):
    def is_logged():
        peer.assert_refuses("the limit of 65536", rows(65537), job="loud")
        return re.search(r"127\.0\.0\.1:\d+: .*job loud .*limit of 65536", peer.aggregator.output())

    wait_for(is_logged, "the refusal")


def test_records_in_a_request(peer):
    full = [rows(65536, UNKNOWN)] * 16
    peer.assert_takes(*full)
    peer.assert_refuses("the limit of 1048576", *full, rows(1))


def test_decompressed_size_of_a_block(peer):
    peer.assert_takes(inflating(64 * MIB))
    for size in 64 * MIB + 1, 2**32 - 1:
        peer.assert_refuses("the limit of 64 MiB", inflating(size))


def test_decompressed_size_of_a_request(peer):
    largest = inflating(64 * MIB)
    peer.assert_takes(*[largest] * 4)
    peer.assert_refuses("the limit of 256 MiB", *[largest] * 4, member())
    peer.assert_refuses("the limit of 256 MiB", *[largest] * 1500)


def test_size_of_a_request(peer):
    def request_of(size):
        request = peer.request(block(uint(UNKNOWN) + sized(bytes(size - 1000))))
        request.batches[0].block += bytes(size - request.ByteSize())
        assert request.ByteSize() == size
        return request

    assert peer.refusal_of(request_of(4 * MIB)) == ""
    with pytest.raises(grpc.RpcError) as raised:
        peer.refusal_of(request_of(4 * MIB + 1))
    assert raised.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert str(4 * MIB) in raised.value.details()


def test_length_of_names(peer):
    peer.assert_takes(member(group=b"g" * 16384), job="j" * 1024, attempt_token="t" * 1024)
    assert peer.aggregator.client.view("groups", peer.job)[0]["group"] == "g" * 16384
    peer.assert_refuses("the limit of 16384 bytes", member(group=b"g" * 16385))
    peer.assert_refuses("the limit of 1024 bytes", member(), job="j" * 1025)
    peer.assert_refuses("the limit of 1024 bytes", member(), attempt_token="t" * 1025)


def test_ranks(peer):
    last = 2**20 - 1
    peer.assert_takes(member(last, size=2**20), rank=last, world_size=2**20)
    peer.assert_refuses("the limit of 1048576 ranks", member(), rank=last + 1)
    peer.assert_refuses("the limit of 1048576 ranks", member(), world_size=2**20 + 1)


@pytest.mark.parametrize(
    ("fields", "words"), [({"rank": 2**20}, "0 to 1048575"), ({"size": 2**20 + 1}, "1 to 1048576")]
)
def test_a_record_past_the_ranks_is_lost_alone(peer, fields, words):
    assert peer.refusal_of(peer.request(member(**fields), member())) == ""
    assert peer.aggregator.client.job(peer.job)["dropped"] == 1
    assert len(peer.aggregator.client.view("groups", peer.job)) == 1
    peer.aggregator.wait_for_output(f"job {peer.job}, .*{words}")
