load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "directory_test",
    deps = ["//aggregator/shards:directory"],
)
