load("//agent/collectors:library.bzl", "collector_library")

CLOCK = [
    "gpu_clock.c",
    "gpu_clock.h",
    "latch.h",
]

cc_library(
    name = "gpu_clock",
    srcs = ["gpu_clock.c"],
    hdrs = [
        "gpu_clock.h",
        "latch.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = ["//agent/collectors:api"],
)

collector_library(
    name = "libnccl-profiler-commwatch.so",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = CLOCK,
    ),
    linker_inputs = ["//agent/collectors/mpi:libdl.so.2"],
    deps = [
        ":gpu_clock",
        "//agent/collectors:api",
    ],
)
