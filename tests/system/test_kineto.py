"""One rank's trace of PyTorch's profiler: its times, steps, operations and faults."""

import gzip
import json

import pytest
from harness import commwatch
from kineto_traces import MS, SEND_RECV, US, WORLD, Trace
from planted import pick

TWO = {WORLD: [0, 1]}
TIMES = "computing_us", "communication_us", "overlapped_us", "free_us"


def exported(job, kind):
    lines = map(json.loads, job.client.run("export", job.name).stdout.splitlines())
    return [line for line in lines if line["type"] == kind]


def simple(unit=US, **form):
    """Compute at 100-400 and 300-500, an all-reduce at 450-700, and a copy until 800."""
    trace = Trace(1, 2, TWO, **form)
    trace.step(5, 0, 900 * unit)
    trace.kernel("gemm", 100 * unit, 400 * unit, 10 * unit)
    trace.kernel("relu", 300 * unit, 500 * unit, 20 * unit, stream=8)
    trace.nccl("all_reduce", 30 * unit, 450 * unit, 700 * unit)
    trace.add("gpu_memcpy", "Memcpy DtoH", 750 * unit, 800 * unit, 7, {"stream": 7})
    return trace


@pytest.mark.parametrize(("era", "unit"), [("offset", 1001), ("epoch", 1001), ("old", 1000)])
def test_times_of_every_era_are_exact(imported, tmp_path, era, unit):
    trace = simple(unit, era=era)
    job = imported(trace.write(tmp_path / "renamed", info_last=True))
    assert not job.warnings
    assert pick(job("overlap"), "rank", *TIMES) == [
        (1, *(length * unit / 1000 for length in (400, 250, 50, 100)))
    ]
    (op,) = exported(job, "op")
    assert (int(op["start_ns"]), int(op["end_ns"])) == (
        trace.wall(450 * unit),
        trace.wall(700 * unit),
    )
    assert (op["op"], op["bytes"], op["step"], op["group"]) == ("all_reduce", 4096, 5, "0")


def test_a_trace_counts_once_however_it_is_saved(imported, tmp_path):
    trace = simple()
    job = imported(trace.write(tmp_path / "a.json.gz"))
    wanted = job("ops"), job("overlap")
    text = trace.text()
    for number, data in enumerate(
        [
            trace.text(indent=None, sort_keys=True, separators=(",", ":")).encode(),
            text.replace("\n", "\r\n").encode("utf-8-sig"),
            text.encode("utf-16"),
            gzip.compress(text[:500].encode()) + gzip.compress(text[500:].encode()),
        ]
    ):
        (path := tmp_path / f"copy-{number}").write_bytes(data)
        for each in imported(path), job.more(path):
            assert not each.warnings and (each("ops"), each("overlap")) == wanted
    for each in imported(tmp_path), imported("-", input=text):
        assert not each.warnings and (each("ops"), each("overlap")) == wanted


def test_only_kernels_are_work(imported, tmp_path):
    trace = simple()
    for category in "gpu_user_annotation", "cuda_sync", "overhead", "Trace":
        trace.add(category, "ProfilerStep#6", 0, 5 * MS, 7, {"stream": 7})
    trace.add("gpu_user_annotation", "nccl:all_reduce", 0, 5 * MS, 7)
    trace.add("cpu_op", "triton_poi_fused_add_0", 0, 5 * MS, args={"stream": 0})
    trace.add("cuda_runtime", "hipLaunchKernel", 0, 5 * MS, args={"stream": "0x0"})
    job = imported(trace.write(tmp_path / "trace.json"))
    assert pick(job("overlap"), *TIMES) == [(400, 250, 50, 100)]
    assert pick(job("steps"), "step", "ops", "duration_ms") == [(5, 1, 0.9)]


def test_work_belongs_to_the_step_that_launched_it(imported, tmp_path):
    """The device is more than a step behind, and one launch went through the driver unseen."""
    trace = Trace(0, 2, TWO)
    for step in range(3):
        host, device = step * MS, (15 + 20 * step) * 100 * US
        trace.step(step, host, host + MS)
        trace.kernel("gemm", device, device + (step + 1) * 100 * US, host + 10 * US)
        trace.kernel("triton", device + 500 * US, device + 550 * US)
        trace.nccl("all_reduce", host + 20 * US, device + 600 * US, device + 2000 * US)
    job = imported(trace.write(tmp_path / "trace.json"))
    rows = pick(job("overlap", "--by", "step"), "step", "computing_us", "communication_us")
    assert rows == [(0, 150, 1400), (1, 250, 1400), (2, 350, 1400)]
    assert pick(job("steps"), "duration_ms") == [3.5, 2, 2]


def test_without_marks_the_last_optimizer_ends_a_step(imported, tmp_path):
    trace = Trace(0, 2, TWO)
    for step in range(3):
        at = step * MS
        trace.add("cpu_op", "autograd::engine::evaluate_function: AddBackward0", at, at + US)
        trace.nccl("all_reduce", at + 10 * US, at + 20 * US, at + 90 * US)
        trace.add("user_annotation", "Optimizer.step#Muon.step", at + 500 * US, at + 600 * US)
        trace.add("user_annotation", "Optimizer.step#AdamW.step", at + 700 * US, at + MS)
    job = imported(trace.write(tmp_path / "trace.json"))
    assert pick(job("steps"), "step", "ops", "duration_ms") == [(0, 1, 1), (1, 1, 1), (2, 1, 1)]


@pytest.mark.parametrize("named", [True, False], ids=["args", "annotations"])
def test_types_and_sizes_never_come_from_the_kernel_s_name(imported, tmp_path, named):
    trace = Trace(0, 4, {WORLD: range(4)})
    calls = [
        ("all_reduce", "allreduce", 100, 100),
        ("_all_gather_base", "_allgather_base", 100, 400),
        ("_reduce_scatter_base", "_reduce_scatter_base", 400, 100),
        ("all_to_all", "all_to_all", 200, 200),
        ("all_reduce_barrier", "allreduce", 1, 1),
    ]
    for at, (annotation, name, count, out) in zip(range(0, 9 * MS, MS), calls, strict=False):
        record = trace.record(name, count, out=out) if named else None
        trace.nccl(annotation, at, at + 10 * US, at + 90 * US, count, record)
        trace.add("cpu_op", "record_param_comms", at + 7 * US, at + 9 * US)["args"] = (
            trace.record("wait", 0) if named else {}
        )
    trace.kernel(SEND_RECV, 9 * MS, 10 * MS, 8 * MS, stream=20)
    assert pick(imported(trace.write(tmp_path / "trace.json"))("ops"), "op", "bytes") == [
        ("all_reduce", 400),
        ("all_gather", 1600),
        ("reduce_scatter", 1600),
        ("alltoall", 800),
        ("barrier", None),
        ("unknown", None),
    ]


def test_split_sizes_give_the_matrix_its_cells(imported, tmp_path):
    group = ("3", "mesh_ep")
    trace = Trace(4, 8, {group: [0, 4, 6]})
    record = trace.record("all_to_allv", 10 * 1000, group, In_split_size="[5, 3, 2]")
    trace.nccl("all_to_all", 0, 10 * US, 90 * US, record=record)
    job = imported(trace.write(tmp_path / "trace.json"))
    assert pick(job("matrix"), "src", "dst", "size_mb") == [(4, 0, 0.02), (4, 6, 0.008)]
    assert pick(job("groups"), "group", "role", "ranks") == [("3", "ep", [0, 4, 6])]


def test_a_batch_s_messages_share_its_kernel(imported, tmp_path):
    group = ("1", "mesh_pp")
    for rank, other in (2, 6), (6, 2):
        trace = Trace(rank, 8, {group: [2, 6]})
        trace.step(1, 0, MS)
        here, there = rank // 4, other // 4
        trace.call(f"send {here}->{there}", 0, 1, trace.record("send", rank, group, Dst_Rank=other))
        trace.call(f"recv {here}<-{there}", 10 * US, 1, trace.record("recv", other, group))
        trace.kernel(SEND_RECV, 50 * US, 150 * US, 20 * US)
        trace.write(tmp_path / f"{rank}.json")
    job = imported(tmp_path)
    assert sorted(pick(job("ops"), "rank", "op", "peer", "bytes", "members_seen")) == [
        (2, "recv", 6, 24, 2),
        (2, "send", 6, 8, 2),
        (6, "recv", 2, 8, 2),
        (6, "send", 2, 24, 2),
    ]
    assert pick(job("overlap"), "communication_us") == [100, 100]


def cut_list(ranks):
    return f"[{', '.join(map(str, ranks[:29]))}, ..., {ranks[-1]}]"


def test_cut_lists_of_ranks_are_rebuilt_only_if_they_are_regular(imported, tmp_path):
    groups = {("1", "a"): list(range(1, 128, 2)), ("2", "b"): [*range(40), 100]}
    trace = Trace(1, 128, groups)
    del trace.info["pg_config"]
    for at, (group, ranks) in enumerate(groups.items()):
        record = trace.record("allreduce", 8, group, Process_Group_Ranks=cut_list(ranks))
        trace.nccl("all_reduce", at * MS, at * MS + 10 * US, at * MS + 90 * US, record=record)
    assert pick(imported(trace.write(tmp_path / "trace.json"))("groups"), "size", "ranks") == [
        (64, groups["1", "a"]),
        (41, [*range(29), 100]),
    ]


COMMUNICATING = {
    "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)": "all_reduce",
    "void (anonymous namespace)::two_shot_all_reduce_kernel<float, 16, 8>(float**)": "all_reduce",
    "void deep_ep::intranode::notify_dispatch<8>(int const*)": "notify_dispatch",
    "void deep_ep::internode::combine<false, 2>(int4*)": "combine",
    "void deep_ep::internode_ll::dispatch<true, 7168>(void*)": "dispatch",
    "void vllm::cross_device_reduce_1stage<half, 8>(vllm::RankData*)": "all_reduce",
    "void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 4>(Params)": "all_reduce",
    "nvshmemi_proxy_rma_entrypoint(void*)": "nvshmemi_proxy_rma_entrypoint",
    "ncclDevKernel_ReduceScatter_Sum_bf16_RING_LL(ncclDevComm*)": "reduce_scatter",
    "rccl_main_kernel(ncclDevComm*)": "unknown",
}
COMPUTING = [
    "triton_poi_fused_all_reduce_add_0",
    "void at::native::reduce_kernel<512, 1, at::native::ReduceOp<float> >(int)",
    "void deep_ep::layout::get_dispatch_layout<256, 4, 8>(long const*)",
    "void scale<nvshmem::Options>(ncclComm*)",
    "hipblaslt_gemm_Sync_dma",
    "void my::exchange_tokens<8>(int*)",
]


def with_kernels(path):
    trace = Trace(0, 2, TWO)
    for at, name in enumerate([*COMMUNICATING, *COMPUTING]):
        trace.kernel(name, at * MS, at * MS + 100 * US)
    return trace.write(path)


def test_kernels_of_other_libraries_communicate(imported, tmp_path):
    job = imported(with_kernels(tmp_path / "trace.json"))
    assert pick(job("ops"), "op") == list(COMMUNICATING.values())
    assert pick(job("overlap"), "computing_us") == [100 * len(COMPUTING)]


def test_patterns_add_kernels_and_take_them_away(imported, tmp_path):
    path = with_kernels(tmp_path / "trace.json")
    job = imported(path, "--comm-kernels", "My::*_tokens, !deep_ep")
    kept = [op for name, op in COMMUNICATING.items() if "deep_ep" not in name]
    assert pick(job("ops"), "op") == [*kept, "exchange_tokens"]
    done = commwatch("analyze", path, env={"COMMWATCH_COMM_KERNELS": "!*"})
    assert " 2 operations" in done.stdout


@pytest.mark.parametrize(
    "broken",
    [
        b'"name": "a"b"',
        b'"name": "print("a", "b")"',
        b'"name": "two\nlines\x01\xff"',
        b'"name": "C:\\Users\\me\\"',
        b'"Process Group Description": , "name": "gemm"',
    ],
)
def test_invalid_json_is_mended(imported, tmp_path, broken):
    (path := tmp_path / "trace.json").write_bytes(
        simple().text().encode().replace(b'"name": "gemm"', broken)
    )
    job = imported(path)
    assert job.warned("trace.json", "1 mended, 0 events skipped") and len(job.warnings) == 1
    assert pick(job("overlap"), *TIMES) == [(400, 250, 50, 100)]
    assert pick(job("ranks", "--rank", 1), "dropped") == [0]


@pytest.mark.parametrize("broken", ['"name": "gemm" \0\0 ]}', '"name" "gemm"', '"name": "x"}, {'])
def test_an_event_past_mending_is_skipped_and_counted(imported, tmp_path, broken):
    trace = simple()
    (path := tmp_path / "trace.json").write_text(trace.text().replace('"name": "gemm"', broken))
    job = imported(path)
    assert job.warned("trace.json", "1 event skipped")
    assert pick(job("ranks", "--rank", 1), "ops", "dropped") == [(1, 1)]
    assert pick(job("overlap"), "computing_us") == [200]
    assert int(exported(job, "op")[0]["start_ns"]) == trace.wall(450 * US)


@pytest.mark.parametrize("name", ["trace.json.tmp", "trace.json.gz"])
def test_a_cut_file_counts_until_the_whole_one_comes(imported, tmp_path, name):
    text = simple().text().encode()
    end = text.index(b"Memcpy")
    cut = gzip.compress(text, 0)[: end + 15] if name.endswith(".gz") else text[:end]
    (tmp_path / name).write_bytes(cut)
    job = imported(tmp_path / name)
    assert job.warned(name, "cut short", "kept")
    assert pick(job("overlap"), *TIMES) == [(400, 250, 50, None)]
    assert pick(job("ranks", "--rank", 1), "dropped") == [1]
    job.more(simple().write(tmp_path / "whole.json"))
    for each in job, imported(tmp_path):
        assert pick(each("overlap"), *TIMES) == [(400, 250, 50, 100)]
        assert pick(each("ranks", "--rank", 1), "ops", "dropped") == [(1, 0)]


def test_a_trace_of_the_host_alone_has_sizes_and_no_times(imported, tmp_path):
    trace = Trace(0, 2, TWO)
    trace.call("all_reduce", 0, 1024)
    job = imported(trace.write(tmp_path / "trace.json"))
    assert pick(job("ops"), "op", "bytes", "elapsed_ms") == [("all_reduce", 4096, None)]


def test_traces_that_state_no_rank(imported, tmp_path):
    def unranked(path, pid):
        trace = Trace(None)
        trace.pid = pid
        trace.nccl("all_reduce", 0, 10 * US, 90 * US)
        return trace.write(tmp_path / "traces" / path)

    paths = unranked("a_17.json", 1), unranked("b_18.json", 2), unranked("rank-5/c.json", 3)
    job = imported(tmp_path)
    assert pick(job("ranks"), "rank", "pid") == [(0, 1), (1, 2), (5, 3)]
    assert job.warned("b_18.json", "taken as rank 1", "--rank")
    job = imported(paths[0], "--rank", 9)
    assert not job.warnings and pick(job("ranks"), "rank") == [9]
    wrong = imported(paths[2], simple().write(tmp_path / "d.json"), "--rank", 9, status=2)
    assert "one rank" in wrong.message


@pytest.mark.parametrize("escaped", [False, True])
def test_a_name_is_the_same_with_or_without_escapes(imported, tmp_path, escaped):
    name = "\u00e9\u4e2d\U0001f469"
    trace = Trace(1, 2, TWO)
    trace.kernel(name, 0, US)
    job = imported(trace.write(tmp_path / "a.json", ensure_ascii=escaped))
    assert name in [line.get("name") for line in exported(job, "compute")]
