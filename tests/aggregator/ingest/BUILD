load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "screen_test",
    deps = ["//aggregator/ingest"],
)

unit_test(
    name = "log_test",
    deps = ["//aggregator/ingest"],
)

unit_test(
    name = "following_test",
    deps = ["//aggregator/ingest"],
)

unit_test(
    name = "fronts_test",
    deps = ["//aggregator/ingest"],
)

unit_test(
    name = "backlog_test",
    deps = ["//aggregator/ingest"],
)
