load("//agent/collectors:library.bzl", "collector_library")

cc_library(
    name = "other_profiler",
    srcs = ["other_profiler.c"],
    hdrs = ["other_profiler.h"],
    visibility = ["//cli:__pkg__"],
    deps = ["//agent/collectors:text"],
)

collector_library(
    name = "libcommwatch-join.so",
    srcs = [
        "join.c",
        "program.c",
        "program.h",
        "variables.c",
        "variables.h",
    ],
    exports = "exports.lds",
    deps = [
        ":other_profiler",
        "//agent/collectors:text",
    ],
)
