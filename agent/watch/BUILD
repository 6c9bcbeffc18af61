HEADERS = [
    "intake.h",
    "watcher.h",
]

cc_library(
    name = "watch",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = HEADERS,
    ),
    hdrs = HEADERS,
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
