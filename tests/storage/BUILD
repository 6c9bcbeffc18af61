load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "store_test",
    deps = ["//storage"],
)

unit_test(
    name = "archive_test",
    deps = [
        "//storage",
        "//third_party:zstd",
    ],
)
