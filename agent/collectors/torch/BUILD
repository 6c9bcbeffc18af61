load("//agent/collectors:library.bzl", "collector_library")

collector_library(
    name = "libcommwatch-python.so",
    srcs = [
        "interpreter.c",
        "interpreter.h",
    ],
    deps = ["//agent/collectors:api"],
)
