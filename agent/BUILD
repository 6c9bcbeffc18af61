package(default_visibility = [
    "//:above_all",
    "//agent/watch:__pkg__",
])

cc_library(
    name = "uplink",
    srcs = [
        "backoff.c",
        "packer.c",
        "pipeline.c",
        "uplink.c",
    ],
    hdrs = [
        "backoff.h",
        "packer.h",
        "pipeline.h",
        "uplink.h",
    ],
    deps = [
        "//common",
        "//common/rpc",
        "//proto",
        "//proto:messages",
        "//third_party:xxhash",
    ],
)

cc_library(
    name = "spool",
    srcs = [
        "folder_lock.c",
        "segment.c",
        "spool.c",
    ],
    hdrs = [
        "folder_lock.h",
        "segment.h",
        "spool.h",
    ],
    deps = [
        "//common",
        "//third_party:xxhash",
    ],
)

cc_library(
    name = "outbox",
    srcs = [
        "health.c",
        "lane.c",
        "lane.h",
        "notice.c",
        "outbox.c",
    ],
    hdrs = [
        "agent.h",
        "health.h",
        "notice.h",
        "outbox.h",
    ],
    deps = [
        ":spool",
        ":uplink",
        "//agent/collectors/reader",
        "//common",
        "//proto",
        "//proto:messages",
    ],
)

cc_library(
    name = "agent",
    srcs = [
        "agent.c",
        "default_spool.c",
        "feed.c",
        "feed.h",
        "job_log.c",
        "job_log.h",
        "rings.c",
        "rings.h",
    ],
    hdrs = ["agent.h"],
    deps = [
        ":outbox",
        ":spool",
        "//agent/collectors/reader",
        "//agent/importers",
        "//common",
        "//common/rpc",
        "//proto",
    ],
)

cc_binary(
    name = "commwatch-agent",
    srcs = ["main.c"],
    deps = [
        ":agent",
        "//agent/collectors/reader",
        "//agent/watch",
        "//common",
        "//common/rpc",
    ],
)
