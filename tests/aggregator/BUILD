load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "engine_test",
    linkopts = ["-Wl,--wrap=cw_wall_ns"],
    deps = [
        "//agent:uplink",
        "//aggregator:engine",
    ],
)

unit_test(
    name = "inbox_test",
    deps = [
        "//agent:uplink",
        "//aggregator/ingest",
    ],
)

unit_test(
    name = "lately_test",
    deps = ["//aggregator/data"],
)

unit_test(
    name = "bench_changes_test",
    deps = ["//aggregator/data"],
)

unit_test(
    name = "band_steps_test",
    deps = ["//aggregator/data"],
)
