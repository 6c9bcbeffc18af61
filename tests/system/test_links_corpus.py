"""Picks, packets and advice from real Ascend captures, against the vendor's summaries of them."""

import json
import re
import shutil
import sqlite3
from collections import defaultdict
from contextlib import closing

import pytest
from planted import pick
from pytest import approx

RAW = ["trace_view.json*", "ascend_pytorch_profiler_*.db*"]
SUMMARIES = ["communication*.json", "analysis.db"]
CASES = ["ddp-2of8-text-level1", "ddp-2of8-db-level1", "ddp2024-2of8-db-level1"]
ROUNDING_MS = 1e-4  # The vendor keeps fractions of a nanosecond in each of up to 100 transfers.
LINKS = "HCCS", "PCIE", "SIO", "RDMA"


def import_without(client, case, left_out, tmp_path):
    copy = shutil.copytree(
        case, tmp_path / "in", ignore=shutil.ignore_patterns("expected", *left_out)
    )
    client.run("import", copy, "--job", "j")


def outputs(case):
    """Each rank with its folder of the vendor's files."""
    for folder in sorted(case.glob("*_ascend_pt/ASCEND_PROFILER_OUTPUT")):
        yield int(re.search(r"\d+", folder.parent.name)[0]), folder


def entries(path):
    for step in json.loads(path.read_text()).values():
        for kind in step.values():
            yield from ((key, value) for key, value in kind.items() if "Total" not in key)


def query(folder, sql):
    with closing(sqlite3.connect(f"file:{folder}/analysis.db?immutable=1", uri=True)) as db:
        return db.execute(sql).fetchall()


def vendor_cells(folder):
    """Of (entry, src, dst, link, MB, ms, operator)."""
    if not (folder / "communication_matrix.json").exists():
        columns = "hccl_op_name, src_rank, dst_rank, transport_type, transit_size, transit_time"
        return query(folder, f"select {columns}, op_name from CommAnalyzerMatrix")
    keys = "Transport Type", "Transit Size(MB)", "Transit Time(ms)", "Op Name"
    return [
        (entry, *ends.split("-"), *map(cell.get, keys))
        for entry, cells in entries(folder / "communication_matrix.json")
        for ends, cell in cells.items()
    ]


def vendor_packets(folder):
    """Of (operator, link, large packet ratio, MB of one packet, count, ms)."""
    if not (folder / "communication.json").exists():
        columns = "hccl_op_name, transport_type, large_packet_ratio, package_size, count"
        rows = query(folder, f"select {columns}, total_duration from CommAnalyzerBandwidth")
        return [row for row in rows if row[1] in LINKS and row[4]]
    return [
        (name, link, info["Large Packet Ratio"], float(size), count, took)
        for name, operator in entries(folder / "communication.json")
        for link, info in operator["Communication Bandwidth Info"].items()
        for size, (count, took) in info["Size Distribution"].items()
    ]


@pytest.mark.parametrize("left_out", [SUMMARIES, RAW], ids=["raw", "summaries"])
@pytest.mark.parametrize("name", CASES)
def test_picks_are_the_vendors(corpus, local, tmp_path, name, left_out):
    case = corpus / "ascend" / name
    import_without(local, case, left_out, tmp_path)
    expected = defaultdict(dict)
    for _, folder in outputs(case):
        for entry, src, dst, link, size, took, operator in vendor_cells(folder):
            kind, choice = entry.split("@")[0].split("-")
            figures = link.lower(), approx(size), approx(took, abs=ROUNDING_MS), operator or None
            expected[kind, choice][int(src), int(dst)] = figures
    assert {"total", "top1", "middle", "bottom3"} <= {choice for _, choice in expected}
    for (kind, choice), cells in expected.items():
        rows = local.view("matrix", "j", "--inner", "--op", kind, "--pick", choice)
        figures = pick(rows, "transport", "size_mb", "time_ms", "op_name")
        assert dict(zip(pick(rows, "src", "dst"), figures, strict=True)) == cells, (kind, choice)


@pytest.mark.parametrize(
    ("name", "left_out"),
    [(name, SUMMARIES) for name in CASES] + [("pp2dp2-4rank", []), ("gpt3-2of16-rdma", [])],
)
def test_packets_and_advice_follow_from_the_vendors_sizes(corpus, local, tmp_path, name, left_out):
    case = corpus / "ascend" / name
    import_without(local, case, left_out, tmp_path)
    counts, times, large, totals = (defaultdict(float) for _ in range(4))
    misaligned = set()
    for rank, folder in outputs(case):
        for operator, link, ratio, size_mb, count, took in vendor_packets(folder):
            size = round(size_mb * 1e6)
            counts[rank, link.lower(), size] += count
            times[rank, link.lower(), size] += took
            large[rank, link.lower()] += ratio * count
            totals["rdma" if link == "RDMA" else "sdma", rank, operator] += size * count
            if link != "RDMA" and size > 512 and size % 512:
                misaligned.add((rank, operator))

    rows = local.view("bandwidth", "j", "--by", "size")
    sizes = dict(zip(pick(rows, "rank", "link", "packet_bytes"), rows, strict=True))
    assert {key: row["packets"] for key, row in sizes.items()} == counts
    assert {key: row["time_ms"] for key, row in sizes.items()} == approx(times, abs=ROUNDING_MS)
    assert {
        (row["rank"], row["link"]): row["large_packet_ratio"] * row["packets"]
        for row in local.view("bandwidth", "j")
    } == approx(large, rel=1e-3)

    advice = {(row["rule"], row["class"]): row["figures"] for row in local.view("advice", "j")}
    assert advice["byte_alignment", "sdma"]["cases"] == len(misaligned)
    for link_class, least in ("sdma", 16e6), ("rdma", 1e6):
        sent = [size for key, size in totals.items() if key[0] == link_class and size]
        figures = advice["small_packets", link_class]
        assert figures.get("examined", 0) == len(sent)
        assert figures.get("cases", 0) == sum(size < least for size in sent)
