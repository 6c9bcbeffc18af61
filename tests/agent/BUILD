load("//tests:unit.bzl", "unit_test")

cc_library(
    name = "ledger",
    testonly = True,
    srcs = ["ledger.c"],
    hdrs = ["ledger.h"],
    deps = [
        "//common/rpc",
        "//proto",
        "//proto:messages",
        "//tests/common/rpc:wait_for",
    ],
)

unit_test(
    name = "backoff_test",
    deps = ["//agent:uplink"],
)

unit_test(
    name = "spool_test",
    deps = ["//agent:spool"],
)

unit_test(
    name = "uplink_test",
    deps = [
        ":ledger",
        "//agent:uplink",
    ],
)

unit_test(
    name = "lanes_test",
    deps = [
        ":ledger",
        "//agent:outbox",
    ],
)

unit_test(
    name = "outbox_test",
    deps = [
        ":ledger",
        "//agent:outbox",
    ],
)

unit_test(
    name = "agent_test",
    deps = [
        ":ledger",
        "//agent",
        "//agent/collectors:api",
    ],
)
