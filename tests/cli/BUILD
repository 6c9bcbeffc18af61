load("//tests:unit.bzl", "unit_test")

cc_library(
    name = "capture",
    testonly = True,
    srcs = ["capture.c"],
    hdrs = ["capture.h"],
    deps = [
        "//cli/render",
        "//tests:support",
    ],
)

[unit_test(
    name = name + "_test",
    deps = [
        ":capture",
        "//cli:front",
        "//cli:live",
        "//cli/render",
    ],
) for name in [
    "arguments",
    "changes",
    "formats",
    "incidents",
    "matrix",
    "progress",
    "table",
    "text",
]]
