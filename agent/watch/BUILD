cc_library(
    name = "watch",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["watcher.h"],
    ),
    hdrs = ["watcher.h"],
    visibility = ["//:above_agent"],
    deps = [
        "//agent:outbox",
        "//agent:spool",
        "//agent:uplink",
        "//agent/importers",
        "//common",
        "//proto",
        "//third_party:xxhash",
        "//third_party:z",
    ],
)
