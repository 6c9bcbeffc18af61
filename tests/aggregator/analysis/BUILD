load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "lanes_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "ranges_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "clocks_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "bars_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "spans_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "match_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "picks_test",
    deps = ["//aggregator/analysis"],
)

[unit_test(
    name = name,
    srcs = [
        "stalled_job.c",
        "stalled_job.h",
    ],
    deps = ["//aggregator/analysis"],
) for name in [
    "stall_test",
    "stall_ends_test",
    "stall_gaps_test",
]]

unit_test(
    name = "catalog_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "scaling_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "bench_pairs_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "step_vector_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "median_test",
    deps = ["//aggregator/analysis"],
)

unit_test(
    name = "sparseness_test",
    deps = ["//aggregator/analysis"],
)
