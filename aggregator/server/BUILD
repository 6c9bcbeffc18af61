package(default_visibility = [
    "//:above_all",
    "//aggregator/shards:__pkg__",
])

cc_library(
    name = "messages",
    srcs = ["messages.c"],
    hdrs = ["messages.h"],
    deps = [
        "//aggregator/views",
        "//common",
        "//proto",
        "//proto:messages",
    ],
)

cc_library(
    name = "client",
    srcs = [
        "client.c",
        "local_restore.c",
        "upload.c",
    ],
    hdrs = [
        "client.h",
        "local_restore.h",
        "upload.h",
    ],
    deps = [
        ":messages",
        "//aggregator:engine",
        "//common/rpc",
        "//storage",
    ],
)

cc_library(
    name = "server",
    srcs = [
        "admin_backup.c",
        "admin_backup.h",
        "admin_delete.c",
        "admin_delete.h",
        "bench_service.c",
        "bench_service.h",
        "envelope.c",
        "envelope.h",
        "http.c",
        "server.c",
        "services.c",
        "services.h",
    ],
    hdrs = [
        "http.h",
        "server.h",
    ],
    deps = [
        ":messages",
        "//aggregator:engine",
        "//aggregator/shards",
        "//aggregator/views",
        "//aggregator/web",
        "//common",
        "//common/http",
        "//common/rpc",
        "//proto",
        "//proto:messages",
        "//storage",
    ],
)

cc_binary(
    name = "commwatch-aggregator",
    srcs = ["main.c"],
    deps = [
        ":server",
        "//common",
        "//common/rpc",
    ],
)
