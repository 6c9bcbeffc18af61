load("//tests:unit.bzl", "unit_test")

PLUGIN = "//agent/collectors/nccl:libnccl-profiler-commwatch.so"

cc_library(
    name = "host",
    srcs = ["host.c"],
    hdrs = ["host.h"],
    alwayslink = True,
)

cc_library(
    name = "virtual_time",
    srcs = ["virtual_time.c"],
    hdrs = ["virtual_time.h"],
    alwayslink = True,
)

cc_library(
    name = "scene",
    testonly = True,
    srcs = ["scene.c"],
    hdrs = ["scene.h"],
    data = [PLUGIN],
    deps = [
        ":host",
        ":virtual_time",
        "//tests/agent/collectors:rings",
    ],
)

[unit_test(
    name = name,
    timeout = "moderate",
    data = [PLUGIN],
    deps = [":scene"],
) for name in [
    "loss_test",
    "network_test",
    "plugin_test",
    "stress_test",
]]

unit_test(
    name = "gpu_clock_test",
    deps = ["//agent/collectors/nccl:gpu_clock"],
)

# For the system tests, which preload it into Python.
cc_binary(
    name = "libnccl-host.so",
    linkshared = True,
    deps = [
        ":host",
        ":virtual_time",
    ],
)

cc_binary(
    name = "libfake-cuda.so",
    srcs = ["fake_cuda.c"],
    linkopts = ["-Wl,-soname,libcuda.so.1"],
    linkshared = True,
)

cc_binary(
    name = "collector-bench-nccl",
    srcs = ["bench.c"],
    deps = [
        ":host",
        "//tests/agent/collectors:bench",
    ],
)

filegroup(
    name = "programs",
    srcs = [
        "collector-bench-nccl",
        "libfake-cuda.so",
        "libnccl-host.so",
    ],
    visibility = ["//visibility:public"],
)
