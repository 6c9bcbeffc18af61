load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "store_test",
    deps = ["//storage"],
)
