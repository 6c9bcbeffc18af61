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

unit_test(
    name = "simulator_test",
    deps = [":simulator"],
)

unit_test(
    name = "order_test",
    size = "medium",
    srcs = [
        "replay.c",
        "replay.h",
    ],
    deps = [
        ":simulator",
        "//aggregator:engine",
        "//aggregator/views",
    ],
)
