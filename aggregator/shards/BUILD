package(default_visibility = ["//:above_storage"])

cc_library(
    name = "directory",
    srcs = ["directory.c"],
    hdrs = ["directory.h"],
    deps = [
        "//common",
        "//proto",
    ],
)

# An aggregator as one of several.
cc_library(
    name = "shards",
    srcs = glob(
        ["*.c"],
        exclude = ["directory.c"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["directory.h"],
    ),
    deps = [
        ":directory",
        "//aggregator:engine",
        "//aggregator/data",
        "//aggregator/server:client",
        "//aggregator/server:messages",
        "//aggregator/views",
        "//common",
        "//common/access",
        "//common/rpc",
        "//proto",
        "//proto:messages",
        "//storage",
    ],
)
