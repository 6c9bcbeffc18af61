cc_library(
    name = "engine",
    srcs = ["engine.c"],
    hdrs = [
        "engine.h",
        "health.h",
        "sharing.h",
    ],
    visibility = ["//:above_storage"],
    deps = [
        "//aggregator/data",
        "//aggregator/ingest",
        "//aggregator/metrics",
        "//aggregator/views",
        "//common",
        "//proto",
        "//storage",
    ],
)
