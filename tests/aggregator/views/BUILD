load("//tests:unit.bzl", "unit_test")

unit_test(
    name = "agent_health_test",
    deps = ["//aggregator/views"],
)
