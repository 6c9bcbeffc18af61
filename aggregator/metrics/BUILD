# What the aggregator tells Prometheus.
cc_library(
    name = "metrics",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    copts = ["-Wno-missing-field-initializers"],
    visibility = ["//:above_storage"],
    deps = [
        "//aggregator/analysis",
        "//aggregator/data",
        "//aggregator/views",
        "//common",
        "//proto",
        "//storage",
    ],
)
