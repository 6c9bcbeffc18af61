load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "messages_test",
    deps = ["//aggregator/server:messages"],
)

unit_test(
    name = "server_test",
    deps = [
        "//agent:uplink",
        "//aggregator/server",
        "//aggregator/server:client",
    ],
)
