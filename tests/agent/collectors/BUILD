load("//tests:unit.bzl", "unit_test")

MPIS = [
    "mpich",
    "openmpi",
]

LIBRARIES = [
    "//agent/collectors:libcommwatch.so",
    "//agent/collectors/torch:libcommwatch-python.so",
] + [
    "//agent/collectors/mpi:libcommwatch-%s.so" % mpi
    for mpi in MPIS
]

PLUGIN = "//agent/collectors/nccl:libnccl-profiler-commwatch.so"

cc_library(
    name = "rings",
    testonly = True,
    srcs = ["rings.c"],
    hdrs = ["rings.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//agent/collectors:api",
        "//agent/collectors/reader",
        "//tests:support",
    ],
)

[unit_test(
    name = name,
    deps = [":rings"],
) for name in [
    "api_test",
    "counter_test",
    "damage_test",
    "identity_test",
    "ring_test",
    "sharing_test",
]]

[config_setting(
    name = name,
    define_values = {"sanitizer": name},
) for name in [
    "asan",
    "tsan",
]]

constraint_setting(name = "possibility")

constraint_value(
    name = "never",
    constraint_setting = ":possibility",
)

sh_test(
    name = "linkage_test",
    size = "small",
    srcs = ["linkage_test.sh"],
    args = ["$(rootpath %s)" % library for library in LIBRARIES + [PLUGIN]],
    data = LIBRARIES + [PLUGIN],
    # An instrumented library needs its sanitizer's.
    target_compatible_with = select({
        ":asan": [":never"],
        ":tsan": [":never"],
        "//conditions:default": [],
    }),
)

[cc_binary(
    name = "exercise-" + mpi + suffix,
    srcs = glob(["exercise*"]) + ["ways.h"],
    linkshared = suffix == ".so",
    deps = [
        "//agent/collectors:header",
        "//agent/collectors/reader",
        "@%s//:mpi" % mpi,
    ],
) for mpi in MPIS for suffix in [
    "",
    ".so",
]]

[cc_binary(
    name = "failing_requests-" + mpi,
    srcs = [
        "failing_requests.c",
        "ways.h",
    ],
    deps = ["@%s//:mpi" % mpi],
) for mpi in MPIS]

cc_binary(
    name = "load_later",
    srcs = ["load_later.c"],
)

[sh_test(
    name = mpi + "_test",
    size = "small",
    timeout = "moderate",
    srcs = ["mpi_test.sh"],
    args = [mpi],
    data = LIBRARIES + [
        "exercise-" + mpi,
        "exercise-%s.so" % mpi,
        "failing_requests-" + mpi,
        "load_later",
    ],
) for mpi in MPIS]

[cc_binary(
    name = "train-" + mpi,
    srcs = ["train.c"],
    deps = ["@%s//:mpi" % mpi],
) for mpi in MPIS]

[cc_binary(
    name = "falter-" + mpi,
    srcs = ["falter.c"],
    deps = ["@%s//:mpi" % mpi],
) for mpi in MPIS]

cc_binary(
    name = "queued-job",
    srcs = ["queued_job.c"],
    deps = ["//agent/collectors:api"],
)

cc_library(
    name = "bench",
    srcs = ["bench.c"],
    hdrs = ["bench.h"],
    visibility = [":__subpackages__"],
    deps = ["//agent/collectors/reader"],
)

cc_binary(
    name = "collector-bench",
    srcs = ["api_bench.c"],
    deps = [
        ":bench",
        "//agent/collectors:api",
    ],
)

[cc_binary(
    name = "collector-bench-" + mpi,
    srcs = ["mpi_bench.c"],
    deps = [
        ":bench",
        "@%s//:mpi" % mpi,
    ],
) for mpi in MPIS]

filegroup(
    name = "programs",
    testonly = True,
    srcs = [
        "collector-bench",
        "queued-job",
    ] + [program + mpi for mpi in MPIS for program in [
        "collector-bench-",
        "exercise-",
        "falter-",
        "train-",
    ]],
    visibility = ["//visibility:public"],
)
