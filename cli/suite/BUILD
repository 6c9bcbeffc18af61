package(default_visibility = ["//:above_all"])

# What needs no MPI. The CLI links this and nothing else of the suite.
PLAIN = [
    "environment",
    "options",
    "pattern",
    "room",
    "tasks",
]

# Its sums are part of what is timed.
cc_library(
    name = "elements",
    srcs = ["elements.c"],
    hdrs = ["elements.h"],
    copts = ["-O3"],
    deps = ["//common"],
)

cc_library(
    name = "suite",
    srcs = [name + ".c" for name in PLAIN],
    hdrs = [name + ".h" for name in PLAIN] + ["launch.h"],
    copts = ["-Wno-missing-field-initializers"],
    deps = [
        ":elements",
        "//aggregator/analysis",
        "//common",
    ],
)

[cc_binary(
    name = "commwatch-suite-" + mpi,
    srcs = [
        "exchange.c",
        "exchange.h",
        "log.c",
        "log.h",
        "main.c",
        "world.c",
        "world.h",
    ],
    # It is also copied into training containers, so it asks for no library that it does not use.
    linkopts = ["-Wl,--as-needed"],
    deps = [
        ":suite",
        "@%s//:mpi" % mpi,
    ],
) for mpi in [
    "mpich",
    "openmpi",
]]
