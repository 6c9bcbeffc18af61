load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "block_test",
    deps = ["//proto"],
)

unit_test(
    name = "series_test",
    deps = ["//proto"],
)
