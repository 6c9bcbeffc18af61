"""Imports synthetic msMonitor files, whose truth is planted."""

import gzip
import random
import sqlite3
from contextlib import closing

import pytest
from msmonitor_files import (
    EPOCH_NS,
    GROUP,
    GROUP_HASH,
    TRANSIT_NS,
    call,
    farewell,
    job,
    kernel,
    numbers,
    text,
    write,
)


def at(start_us, end_us):
    return EPOCH_NS + start_us * 1000, EPOCH_NS + end_us * 1000


def slow_cards(client):
    return [row["rank"] for row in client.view("slow-cards", "job")]


def test_lines_become_operations_compute_and_members(local, tmp_path):
    lines = [
        kernel(*at(0, 300)),
        call(*at(200, 500), count=1000),
        kernel(*at(200, 500), name="allreduceAicpuKernel"),
        {"kind": "AclAPI", "name": "aclrtMalloc", "startNs": 1, "endNs": 2},
        call(*at(600, 700), name="hcom_allGather_", count=10, dataType="FP32"),
        call(*at(800, 850), name="hcom_send_", count=8, dataType="INT64"),
        call(*at(900, 1000), name="hcom_broadcast__612_41_1", count=3, dataType="INT8"),
    ]
    write(tmp_path / "in", 2, lines)
    write(tmp_path / "in", 2, farewell(2, 4), part=1)
    assert "warning" not in local.run("import", tmp_path / "in", "--job", "job").stderr

    ops = local.view("ops", "job")
    assert [(row["op"], row["bytes"]) for row in ops] == [
        ("all_reduce", 2000),
        ("all_gather", 160),
        ("send", 64),
        ("broadcast", 3),
    ]
    assert [row["seq"] for row in ops if row["op"] != "send"] == [0, 1, 41]
    assert {(row["rank"], row["group"]) for row in ops} == {(2, GROUP_HASH)}
    [group] = local.view("groups", "job")
    assert (group["role"], group["ranks"]) == ("dp", [0, 1, 2, 3])
    [overlap] = local.view("overlap", "job")
    assert (overlap["computing_us"], overlap["overlapped_us"]) == (300, 100)


def test_rotated_and_shuffled_files_are_counted_in_order_and_once(local, tmp_path):
    paths = []
    for rank, lines in enumerate(job(4, 30, slow=2, skew_ns=20_000_000_000)):
        for part, piece in enumerate([lines[: 7 + rank], lines[7 + rank : 20], lines[20:]]):
            random.Random(rank).shuffle(piece)
            paths.append(
                write(tmp_path / "in", rank, piece + farewell(rank, 4) * (part == 2), part)
            )
    local.run("import", *reversed(paths), "--job", "job")
    packed = tmp_path / (paths[1].name + ".gz")
    packed.write_bytes(gzip.compress(paths[1].read_bytes()))
    local.run("import", packed, "--job", "job")

    assert local.job("job")["ops"] == 4 * 30
    assert all(numbers(local, "job", rank) == list(range(30)) for rank in range(4))
    assert slow_cards(local) == [2]
    transits = [row["transit_ms"] for row in local.view("durations", "job")]
    assert transits == pytest.approx([30 * TRANSIT_NS / 1e6] * 4)


@pytest.mark.parametrize("late", [0, 3])
@pytest.mark.parametrize("clocks", [{"skew_ns": 20_000_000_000}, {"regular": True}])
def test_a_rank_that_was_watched_later_is_not_blamed(local, tmp_path, late, clocks):
    """Counted from 0, its short sixth call would be compared with the others' long first one."""
    ranks = job(4, 40, transit_ns=lambda number: TRANSIT_NS if number else 900_000_000, **clocks)
    for rank, lines in enumerate(ranks):
        write(tmp_path / "in", rank, lines[5:] if rank == late else lines)
    local.run("import", tmp_path / "in", "--job", "job")
    assert slow_cards(local) == []
    assert len({numbers(local, "job", rank)[-1] for rank in range(4)}) == 1


def test_the_slow_card_is_found_past_a_late_start_and_a_lost_line(local, tmp_path):
    for rank, lines in enumerate(job(4, 60, slow=1, skew_ns=7_000_000_000)):
        write(tmp_path / "in", rank, lines[3 * rank : 29 if rank == 2 else 30])
        write(tmp_path / "in", rank, lines[30:], part=1)
    local.run("import", tmp_path / "in", "--job", "job")
    assert slow_cards(local) == [1]
    assert [numbers(local, "job", rank)[-1] for rank in range(4)] == [59] * 4


def test_a_late_start_is_placed_after_a_long_file_of_another_rank(local, tmp_path):
    first, second = job(2, 33_000, skew_ns=9_000_000_000)
    write(tmp_path / "in", 0, first[:-10])
    write(tmp_path / "in", 0, first[-10:], part=1)
    write(tmp_path / "in", 1, second[7:50], part=2)
    local.run("import", tmp_path / "in", "--job", "job")
    assert numbers(local, "job", 1) == list(range(7, 50))


def test_calls_of_different_sizes_are_never_paired(local, tmp_path):
    """Separate imports cannot be aligned, as the files of separate agents cannot."""
    for rank, lines in enumerate(job(2, 9, transit_ns=lambda number: TRANSIT_NS << 9 - number)):
        sized = [line | {"count": 1 << 20 - number} for number, line in enumerate(lines)]
        local.run("import", write(tmp_path / "in", rank, sized[rank:]), "--job", "job")
    assert slow_cards(local) == []


def test_where_the_rank_comes_from(local, tmp_path):
    def ranks_after(name, *args):
        done = local.run("import", tmp_path / name, "--job", name, *args)
        return [row["rank"] for row in local.view("op-stats", name)], done.stderr

    [lines] = job(1, 4)
    write(tmp_path / "map", -1, lines[:2])
    write(tmp_path / "map", -1, lines[2:] + farewell(11, 12), part=1)
    assert ranks_after("map")[0] == [11]
    (tmp_path / "renamed").write_text(text(lines + farewell(5, 6)))
    assert ranks_after("renamed")[0] == [5]
    write(tmp_path / "nanoseconds", 7, lines, part=1_740_000_000_000_000_000)
    assert ranks_after("nanoseconds")[0] == [7]
    write(tmp_path / "flag", 3, lines)
    assert ranks_after("flag", "--rank", 9)[0] == [9]
    path = write(tmp_path / "none", -1, [line | {"deviceId": 6} for line in lines])
    ranks, messages = ranks_after("none")
    assert ranks == [6]
    assert f"{path}: nothing names its rank" in messages
    write(tmp_path / "flag", 4, lines)
    local.run("import", tmp_path / "flag", "--job", "two", "--rank", 9, status=2)


def test_a_bad_line_is_lost_and_an_unfinished_one_is_not(local, tmp_path):
    [lines] = job(1, 5)
    path = write(tmp_path / "in", 0, lines)
    whole = text([lines[0], lines[1] | {"endNs": "soon"}, {"kind": "Weather"}, *lines[2:]])
    path.write_text(whole[:-40])
    messages = local.run("import", path, "--job", "job").stderr
    assert f"{path}:2: startNs or endNs" in messages
    assert f"{path}:3: unknown kind 'Weather'" in messages
    assert f"{path}:6: the last line is cut short" in messages
    path.write_text(whole)
    local.run("import", path, "--job", "job")
    assert (local.job("job")["ops"], local.job("job")["dropped"]) == (4, 1)


def test_the_database_is_read_once_monitoring_has_stopped(local, tmp_path):
    path = tmp_path / "msmonitor_903_20251127123437000_3.db"
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            f"""CREATE TABLE COMMUNICATION_OP (opName, startNs, endNs, connectionId, groupName,
                    opId, relay, retry, dataType, algType, count, opType, deviceId);
                INSERT INTO COMMUNICATION_OP
                VALUES (1, {EPOCH_NS}, {EPOCH_NS + 5000}, 9, 0, 0, 0, 0, 3, 2, 100, 3, 1);"""
        )
        assert str(path) in local.run("import", path, "--job", "job", status=1).stderr
        database.executescript(
            f"""CREATE TABLE STRING_IDS (id, value);
                INSERT INTO STRING_IDS VALUES (0, '{GROUP}'), (1, 'hcom_allReduce__612_0_1'),
                    (2, 'MESH-RING'), (3, 'hcom_allReduce_');
                CREATE TABLE ENUM_HCCL_DATA_TYPE (id, name);
                INSERT INTO ENUM_HCCL_DATA_TYPE VALUES (3, 'FP16');
                CREATE TABLE RANK_DEVICE_MAP (rankId, deviceId);
                INSERT INTO RANK_DEVICE_MAP VALUES (3, 1);"""
        )
    local.run("import", path, "--job", "job")
    [op] = local.view("ops", "job")
    assert (op["rank"], op["group"], op["op"], op["bytes"]) == (3, GROUP_HASH, "all_reduce", 200)
