# From an acknowledged batch to stored summaries.
cc_library(
    name = "ingest",
    srcs = glob(["**/*.c"]),
    hdrs = glob(["**/*.h"]),
    copts = ["-Wno-missing-field-initializers"],
    visibility = ["//:above_storage"],
    deps = [
        "//aggregator/analysis",
        "//aggregator/data",
        "//common",
        "//proto",
        "//storage",
        "//third_party:xxhash",
    ],
)
