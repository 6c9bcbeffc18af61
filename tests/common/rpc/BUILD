load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "rpc_test",
    deps = ["//common/rpc"],
)
