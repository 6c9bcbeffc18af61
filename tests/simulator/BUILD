load("//tests:unit.bzl", "unit_test")

package(default_visibility = ["//tests:__subpackages__"])

LIBRARY = [
    "agents",
    "costs",
    "faults",
    "files",
    "layout",
    "machine",
    "options",
    "recorder",
    "ring",
    "schedule",
    "simulator",
    "timeline",
    "truth",
    "verdicts",
    "workload",
]

cc_library(
    name = "simulator",
    srcs = [name + ".c" for name in LIBRARY] + [
        "collectives.c",
        "messages.c",
        "stops.c",
    ],
    hdrs = [name + ".h" for name in LIBRARY],
    deps = [
        "//agent:uplink",
        "//agent/importers",
        "//common",
        "//proto",
        "//third_party:xxhash",
    ],
)

cc_binary(
    name = "commwatch-simulator",
    srcs = [
        "command.c",
        "command.h",
        "main.c",
    ],
    deps = [
        ":simulator",
        "//agent:uplink",
        "//common",
    ],
)

filegroup(
    name = "programs",
    srcs = [":commwatch-simulator"],
)

cc_library(
    name = "collected",
    testonly = True,
    srcs = ["collected.c"],
    hdrs = ["collected.h"],
    deps = [
        ":simulator",
        "//tests:support",
    ],
)

cc_library(
    name = "store",
    testonly = True,
    srcs = [
        "replay.c",
        "store.c",
    ],
    hdrs = [
        "replay.h",
        "seeds.h",
        "store.h",
    ],
    deps = [
        ":simulator",
        "//aggregator:engine",
        "//aggregator/views",
        "//tests:support",
    ],
)

[unit_test(
    name = name,
    deps = [":collected"],
) for name in [
    "faults_test",
    "simulator_test",
]]

[unit_test(
    name = name,
    size = "medium",
    deps = [
        ":collected",
        ":store",
    ],
) for name in [
    "incident_order_test",
    "order_test",
    "retention_test",
]]

unit_test(
    name = "following_test",
    deps = [
        ":collected",
        "//aggregator/ingest",
    ],
)
