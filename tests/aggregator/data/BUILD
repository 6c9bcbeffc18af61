load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "data_test",
    deps = ["//aggregator/data"],
)
