load("//tests:unit.bzl", "unit_test")

FUZZER = [
    "main.c",
    "mutate.c",
    "mutate.h",
]

cc_library(
    name = "targets",
    testonly = True,
    srcs = glob(
        ["*.c"],
        exclude = FUZZER + ["*_test.c"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = FUZZER,
    ),
    copts = ["-Wno-missing-field-initializers"],
    deps = [
        "//agent:spool",
        "//agent:uplink",
        "//agent/collectors:api",
        "//agent/collectors/reader",
        "//agent/importers",
        "//agent/watch",
        "//aggregator:engine",
        "//aggregator/server:messages",
        "//cli/bench/logs",
        "//cli/render",
        "//common/access",
        "//storage",
        "//tests/simulator",
        "//third_party:sqlite3",
        "//third_party:xxhash",
        "//third_party:z",
        "//third_party:zstd",
    ],
)

# Only --config=asan can link it.
cc_binary(
    name = "commwatch-fuzz",
    testonly = True,
    srcs = FUZZER,
    linkopts = [
        "-fsanitize=fuzzer",
        "-lstdc++",
    ],
    tags = ["manual"],
    deps = [":targets"],
)

unit_test(
    name = "replay_test",
    timeout = "moderate",
    data = glob(["findings/**"]),
    deps = [":targets"],
)
