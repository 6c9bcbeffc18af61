load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "screen_test",
    deps = ["//aggregator/ingest"],
)
