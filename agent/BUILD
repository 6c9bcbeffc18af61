package(default_visibility = ["//:above_all"])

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
        "queue.h",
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
