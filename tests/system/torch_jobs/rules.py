"""Checks the collector's rules that no job on a CPU reaches."""

import os

from commwatch.torch._groups import role_of
from commwatch.torch._kernel_names import computes
from commwatch.torch._recorder import oldest_unfinished
from commwatch.torch._steps import Rounds
from commwatch.torch._windows import merge

for description, role in {
    "TENSOR_MODEL_PARALLEL_GROUP": "tp",
    "DATA_PARALLEL_GROUP_WITH_CP_GLOO": "dp",
    "EXPERT_MODEL_PARALLEL_GROUP": "ep",
    "EXPERT_TENSOR_PARALLEL_GROUP": None,
    "mesh_dp_replicate": "dp",
    "mesh_fsdp": "dp",
    "mesh_cp": "cp",
    "mesh_dim_0": None,
}.items():
    assert role_of(description) == role, description

os.environ["COMMWATCH_COMM_KERNELS"] = "my_a2a, !cross_device*2stage"
for name, expected in {
    "ncclDevKernel_AllGather_RING_LL(ncclDevKernelArgsStorage<4096ul>)": False,
    "void (anonymous namespace)::multimem_all_reduce_kernel<c10::BFloat16, 16>(int)": False,
    "void deep_ep::intranode::notify_dispatch<8>(int const*)": False,
    "Memcpy DtoD (Device -> Device)": False,
    "void My_A2A_kernel()": False,
    "void vllm::cross_device_reduce_2stage<half, 8>()": True,
    "void scale<float>(float*, ncclDataType_t, kernel_options)": True,
    "triton_poi_fused_one_shot_all_reduce_add_3": True,
    "sm90_xmma_gemm_bf16bf16_bf16f32": True,
}.items():
    assert computes(name) == expected, name

spans = [(40, 50), (0, 12), (11, 20), (13, 14), (20, 25), (95, 120), (130, 140), (60, 60)]
assert list(merge(spans, 10, 100)) == [(10, 25), (40, 50), (95, 100)]


def entry(group, collective, message, time_ns, retired):
    numbers = {"collective_seq_id": collective, "p2p_seq_id": message}
    return {"process_group": (group, ""), "time_created_ns": time_ns, "retired": retired} | numbers


finished_batch = [entry("1", 0, 1, time_ns, time_ns == 3) for time_ns in (1, 2, 3)]
pending_batch = [entry("1", 0, 2, time_ns, False) for time_ns in (4, 5, 6)]
others = [entry("0", 1, 0, 7, True), entry("2", 1, 0, 8, False), entry("2", 2, 0, 9, False)]
assert oldest_unfinished(finished_batch + pending_batch + others) == {"1": 4, "2": 8}

# A capital marks an optimizer's step at which an iteration is taken to end.
for expected in "AAA", "AbcabCabC", "AbaBaAA", "AAAbaAAbaA":
    rounds = Rounds()
    found = "".join(c.upper() if rounds.add(ord(c)) else c for c in expected.lower())
    assert found == expected, (found, expected)
