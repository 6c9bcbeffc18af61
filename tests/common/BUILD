load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "common_test",
    deps = ["//common"],
)

unit_test(
    name = "json_test",
    deps = ["//common"],
)
