cc_binary(
    name = "soak-job",
    srcs = ["soak_job.c"],
    visibility = ["//visibility:public"],
    deps = ["//agent/collectors:api"],
)

cc_binary(
    name = "steady-job",
    srcs = ["steady_job.c"],
    visibility = ["//visibility:public"],
    deps = ["//agent/collectors:api"],
)

cc_binary(
    name = "weigh-store",
    srcs = ["weigh_store.c"],
    visibility = ["//visibility:public"],
    deps = ["//storage"],
)

cc_binary(
    name = "bare-receiver",
    srcs = ["bare_receiver.c"],
    visibility = ["//visibility:public"],
    deps = [
        "//aggregator/ingest",
        "//common",
        "//common/rpc",
        "//proto",
        "//storage",
    ],
)
