"""Real Flight Recorder dumps. The expected values are read from them by Python's json."""

import gzip
import json
import math
import re

import pytest
from harness import commwatch
from planted import pick

GLOO = [
    "gloo-healthy",
    "gloo-slow-rank2",
    "gloo-hang-rank1",
    "gloo-hang-subgroup-rank3",
    "gloo-mismatch-op-rank3",
    "gloo-mismatch-size-rank3",
]
NCCL = ["hang-gpu-error-1st", "hang-gpu-error-2nd", "hang-lock-gil-1st"]
ELEMENT_SIZES = {"Float": 4, "BFloat16": 2, "Long": 8, "Int": 4, "Byte": 1, "Bool": 1}
TYPES = {
    "_all_gather_base": "all_gather",
    "_reduce_scatter_base": "reduce_scatter",
    "all_to_all": "alltoall",
}
COLUMNS = "rank", "group", "op", "seq", "peer", "bytes"


def read_dumps(folder):
    return {
        int(re.search(r"\d+", path.name)[0]): json.load(
            gzip.open(path) if path.suffix == ".gz" else path.open()
        )
        for path in folder.glob("*.json*")
    }


def expected_op(rank, data, entry):
    group = entry["process_group"][0]
    name, _, ends = entry["profiling_name"].split(":")[1].partition(" ")
    side = "output" if "all_gather" in name else "input"
    tensors = zip(entry[f"{side}_sizes"], entry[f"{side}_dtypes"], strict=True)
    size = sum(math.prod(shape) * ELEMENT_SIZES[dtype] for shape, dtype in tensors)
    seq, peer = entry["collective_seq_id"], None
    if ends:
        members = json.loads(data["pg_config"][group]["ranks"])
        seq, peer = entry["p2p_seq_id"], members[int(re.split("->|<-", ends)[1])]
    return rank, group, TYPES.get(name, name), seq, peer, size


def check_operations(job, dumps):
    entries = {rank: data.get("entries", []) for rank, data in dumps.items()}
    wanted = [expected_op(r, dumps[r], each) for r in dumps for each in entries[r]]
    ops = job("ops")
    assert sorted(pick(ops, *COLUMNS), key=str) == sorted(wanted, key=str)
    assert set(pick(ops, "elapsed_ms")) == {None}
    pending = job.by_rank("ranks", "pending")
    for rank in dumps:
        assert (pending[rank] or 0) == sum(not each["retired"] for each in entries[rank])


@pytest.mark.parametrize("case", GLOO)
def test_gloo_in_either_form_and_in_both(imported, corpus, case):
    folder = corpus / "pytorch" / case
    for forms in ["pickle"], ["json"], ["pickle", "json"]:
        job = imported(*(folder / form for form in forms))
        check_operations(job, read_dumps(folder / "json"))
    members = dict(pick(job("groups"), "group", "ranks"))
    assert (members["0"], members["1"]) == ([0, 1, 2, 3], [0, 1])


@pytest.mark.parametrize("case", NCCL)
def test_nccl(imported, corpus, case):
    dumps = read_dumps(corpus / "stragglers" / case)
    job = imported(corpus / "stragglers" / case)
    check_operations(job, dumps)
    assert dict(pick(job("groups"), "group", "ranks")) == {
        name: json.loads(group["ranks"])
        for data in dumps.values()
        for name, group in data["pg_config"].items()
    }


@pytest.mark.parametrize("case", ["gpu-error-1st", "lock-gil-1st"])
def test_nccl_s_own_pickles(imported, corpus, case):
    job = imported(corpus / "pytorch" / f"nvrx-{case}")
    check_operations(job, read_dumps(corpus / "stragglers" / f"hang-{case}"))


def test_analyze_takes_a_folder_with_notes_and_traces(corpus):
    done = commwatch("analyze", corpus / "pytorch" / "gloo-healthy")
    # Those of the traces alone: 5 in each of 10 steps.
    assert f"4 ranks on 1 host, 3 groups, {4 * 10 * 5} operations" in done.stdout
