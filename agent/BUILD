package(default_visibility = [
    "//:above_all",
    "//agent/watch:__pkg__",
])

cc_library(
    name = "uplink",
    srcs = [
        "backoff.c",
        "finder.c",
        "finder.h",
        "links.c",
        "packer.c",
        "pipeline.c",
        "servers.c",
        "uplink.c",
    ],
    hdrs = [
        "backoff.h",
        "links.h",
        "packer.h",
        "pipeline.h",
        "servers.h",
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
        "courier.c",
        "courier.h",
        "health.c",
        "lane.c",
        "lane.h",
        "lanes.c",
        "lanes.h",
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
        "rings_folder.c",
        "rings_folder.h",
    ],
    hdrs = ["agent.h"],
    deps = [
        ":outbox",
        ":spool",
        ":uplink",
        "//agent/collectors/reader",
        "//agent/importers",
        "//common",
        "//common/rpc",
        "//proto",
    ],
)

cc_binary(
    name = "commwatch-agent",
    srcs = [
        "main.c",
        "monitor.c",
        "monitor.h",
    ],
    deps = [
        ":agent",
        ":outbox",
        "//agent/collectors/reader",
        "//agent/watch",
        "//common",
        "//common/access",
        "//common/http",
        "//common/rpc",
    ],
)
