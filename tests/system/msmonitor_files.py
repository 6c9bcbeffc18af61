"""Synthetic output of msMonitor, in the layout that its source gives. No real sample is public."""

import json
import random

GROUP, GROUP_HASH = "group_name_0", "5862276093215481612"
EPOCH_NS = 1_764_246_877_000_000_000
TRANSIT_NS = 400_000


def call(start_ns, end_ns, name="hcom_allReduce_", count=1024, device=0, **more):
    return {
        "algType": "MESH-RING",
        "commName": GROUP,
        "correlationId": end_ns % 1_000_003,
        "count": count,
        "dataType": "FP16",
        "deviceId": device,
        "endNs": end_ns,
        "kind": "Communication",
        "name": name,
        "startNs": start_ns,
        "streamId": 5,
    } | more


def kernel(start_ns, end_ns, name="aclnnMatmul_MatMulV2", device=0):
    return {
        "correlationId": 7,
        "deviceId": device,
        "endNs": end_ns,
        "kind": "Kernel",
        "name": name,
        "startNs": start_ns,
        "streamId": 2,
        "type": "KERNEL_AICORE",
    }


def farewell(rank, ranks):
    """What a process writes when monitoring stops."""
    groups = {GROUP: {"group_name": "dp", "group_rank": rank, "global_ranks": list(range(ranks))}}
    return [
        {"kind": "parallel_group_info", "value": json.dumps(groups)},
        {"device": [rank % 8], "kind": "rank_device_map", "rank": rank},
    ]


def job(ranks, calls, slow=None, skew_ns=0, regular=False, transit_ns=lambda call: TRANSIT_NS):
    """Each rank's calls. All ranks wait 2 ms for `slow`, and leave within 40 us of each other."""
    noise = random.Random(1)
    lines = [[] for _ in range(ranks)]
    now_ns = EPOCH_NS
    for number in range(calls):
        now_ns += 10_000_000 + transit_ns(number) + (0 if regular else noise.randrange(3_000_000))
        for rank in range(ranks):
            end_ns = now_ns + rank * skew_ns + (0 if regular else noise.randrange(40_000))
            wait_ns = 0 if slow in (None, rank) else 2_000_000
            lines[rank].append(call(end_ns - transit_ns(number) - wait_ns, end_ns, device=rank % 8))
    return lines


def text(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def path_of(folder, rank, part=0, pid=None):
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"msmonitor_{pid or 900 + rank}_{20251127123437000 + part}_{rank}.jsonl"


def write(folder, rank, lines, part=0, pid=None):
    path = path_of(folder, rank, part, pid)
    path.write_text(text(lines))
    return path


def numbers(client, name, rank):
    """The `seq` of the rank's operations, in order of time."""
    return [row["seq"] for row in client.view("ops", name, "--rank", rank)]
