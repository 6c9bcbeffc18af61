load("//tests:unit.bzl", "unit_test")

cc_library(
    name = "wait_for",
    testonly = True,
    hdrs = ["wait_for.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests:support"],
)

unit_test(
    name = "rpc_test",
    deps = [
        ":wait_for",
        "//common/rpc",
    ],
)
